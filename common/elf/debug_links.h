// What a stripped file says about its debug information: where it went, and what it kept.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "elf/elf_file.h"

namespace tracelet {

// .gnu_debuglink
struct DebugLink {
  std::string name;  // never holds a '/'
  uint32_t checksum = 0;

  bool matches(const ElfFile& debug_file) const;
};
std::optional<DebugLink> debug_link(const ElfFile& file);

// .gnu_debugaltlink: the file into which dwz moved the DWARF that several debug files share.
struct SharedDwarfLink {
  std::string path;
  std::string build_id;
};
std::optional<SharedDwarfLink> shared_dwarf_link(const ElfFile& file);

// .gnu_debugdata: an ELF file with the symbols that .dynsym lacks. Null if there is none.
std::shared_ptr<const ElfFile> mini_debug_info(const ElfFile& file);

}  // namespace tracelet
