// What the analysis of code needs to know of an instruction, whatever the architecture.
#pragma once

#include <cstdint>
#include <optional>

namespace tracelet {

enum class Flow : uint8_t { next, padding, call, branch, jump, indirect_jump, stop };

struct ControlFlow {
  uint8_t size_bytes = 1;
  Flow flow = Flow::stop;
  bool opens_frame = false;         // functions often start with such an instruction
  std::optional<int32_t> distance;  // from the instruction's end to its target
};

}  // namespace tracelet
