// How much of a profile can be trusted: its whole, cut and lost stacks.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "model/profile.h"
#include "model/value.h"

namespace tracelet {

struct Quality {
  explicit Quality(const Profile& profile);

  uint64_t ended_by(StackEnd end) const { return by_end[static_cast<size_t>(end)]; }
  uint64_t complete() const { return ended_by(StackEnd::root); }
  uint64_t lost() const { return ended_by(StackEnd::lost); }
  // "1,204 samples, 99.8% reached the root (2 without unwind information)."
  std::string summary() const;

  uint64_t samples = 0;  // lost ones included
  uint64_t weight = 0;
  bool knows_stack_ends;
  std::array<uint64_t, static_cast<size_t>(StackEnd::lost) + 1> by_end{};
};

// An amount in a ValueType's unit: "1,204 samples", "1.25 s".
std::string format_value(uint64_t value, const std::string& unit);

// A weight as folded and plain text give it: time in microseconds, and never rounded to nothing.
std::string printed_weight(const Profile& profile, uint64_t weight);

// An amount for JSON, and the name of its unit there.
Value json_amount(uint64_t value, const std::string& unit);
std::string json_unit(const std::string& unit);

}  // namespace tracelet
