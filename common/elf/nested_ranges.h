// Finds the innermost of address ranges that may lie within one another.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "elf/function_ranges.h"

namespace tracelet {

// Each range has a numbered owner. Of those that start together, the highest number is innermost.
class NestedRanges {
 public:
  void add(FunctionRange range, uint32_t owner) { entries_.push_back({range, owner}); }

  // Call once, between the last add() and the first owner_at().
  void seal() {
    std::ranges::sort(entries_, {},
                      [](const Entry& e) { return std::pair(e.range.start.value, e.owner); });
    for (uint32_t at = 1; at < entries_.size(); ++at)
      entries_[at].outer = holder(at - 1, entries_[at].range.start);
  }

  std::optional<uint32_t> owner_at(ElfAddress address) const {
    const auto after = std::ranges::upper_bound(entries_, address, {},
                                                [](const Entry& e) { return e.range.start; });
    if (after == entries_.begin()) return std::nullopt;
    const uint32_t found = holder(after - entries_.begin() - 1, address);
    return found == kNone ? std::nullopt : std::optional(entries_[found].owner);
  }

 private:
  static constexpr uint32_t kNone = UINT32_MAX;

  struct Entry {
    FunctionRange range;
    uint32_t owner = 0;
    uint32_t outer = kNone;  // the last entry before it that holds its start
  };

  uint32_t holder(uint32_t at, ElfAddress address) const {
    while (at != kNone && !entries_[at].range.contains(address)) at = entries_[at].outer;
    return at;
  }

  std::vector<Entry> entries_;
};

}  // namespace tracelet
