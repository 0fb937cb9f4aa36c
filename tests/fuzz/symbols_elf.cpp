// Everything that is read from a target's ELF file: symbols, FDEs, stubs, links, Go and DWARF.
#include "symbols/file_names.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace tracelet;
  const auto file = ElfFile::from_memory({data, size});
  if (!file) return 0;
  FileFinder finder({.lines = true});
  FileNames names({file, std::string(kVdsoPath)}, finder);
  names.functions();
  int sections_left = 8;
  for (const Section& section : file->sections()) {
    if ((section.flags & SHF_EXECINSTR) == 0 || --sections_left < 0) continue;
    for (uint64_t step = 0; step < 16; ++step) {
      const ElfAddress address = section.address + section.size_bytes / 16 * step;
      const CodeName code = names.at(address);
      if (code.places.empty() || (code.range && address < code.range->start)) __builtin_trap();
    }
  }
  return 0;
}
