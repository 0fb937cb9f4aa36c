// The static probes that a program's authors placed in it, from its .note.stapsdt section.
#pragma once

#include <string>
#include <vector>

#include "elf/elf_file.h"

namespace tracelet {

// A probe has one of these for each place where the compiler put it.
struct UsdtSite {
  std::string provider;
  std::string name;
  std::string arguments;  // "-4@%edi 8@%rax"
  FileOffset offset;
  FileOffset semaphore;  // a counter that tells the program that it is traced; 0 if it has none
};

std::vector<UsdtSite> usdt_sites(const ElfFile& file);

}  // namespace tracelet
