// The DWARF sections that naming needs, unpacked into a fresh ELF image for libdw to read.
//
// Given the file itself, libdw would load every debug section, fail on zstd, and open whatever
// path .gnu_debugaltlink names, outside the target's root too.
#pragma once

#include <elfutils/libdw.h>

#include <cstdint>

#include "base/handles.h"
#include "elf/elf_file.h"

namespace tracelet {

class DwarfImage {
 public:
  // The memory that an image of this file would take.
  static uint64_t size_bytes(const ElfFile& file, bool with_lines);
  // The memory that all images of this process take now.
  static uint64_t total_bytes();

  DwarfImage(const ElfFile& file, bool with_lines);
  ~DwarfImage();
  DwarfImage(const DwarfImage&) = delete;
  DwarfImage& operator=(const DwarfImage&) = delete;

  // Null if the file has no usable DWARF.
  Dwarf* dwarf() const { return dwarf_.get(); }

 private:
  MappedMemory memory_;
  Handle<Elf, elf_end> elf_;
  Handle<Dwarf, dwarf_end> dwarf_;
};

}  // namespace tracelet
