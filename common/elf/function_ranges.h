// Where each function begins and ends according to .eh_frame, which stripping leaves in place.
#pragma once

#include <span>
#include <vector>

#include "base/address.h"
#include "elf/elf_file.h"

namespace tracelet {

struct FunctionRange {
  ElfAddress start;
  ElfAddress end;  // one past the last byte

  bool contains(ElfAddress address) const { return start <= address && address < end; }
  bool operator==(const FunctionRange&) const = default;
};

// One for each FDE that covers executable bytes of the file: sorted, and none overlaps another.
std::vector<FunctionRange> function_ranges(const ElfFile& file);

// Null if the address lies before all ranges. The range may end before the address.
const FunctionRange* last_range_from(std::span<const FunctionRange> ranges, ElfAddress address);

}  // namespace tracelet
