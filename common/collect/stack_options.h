// How stacks are captured: the options that every stack tool has.
#pragma once

#include <cstdint>

#include "symbols/name_options.h"

namespace tracelet {

enum class UnwindMode : uint8_t { automatic, user_space, frame_pointers };

struct StackOptions {
  bool only_user_frames = false;
  bool only_kernel_frames = false;
  bool timeline = false;
  UnwindMode unwind = UnwindMode::automatic;
  uint32_t storage_size = 65536;  // distinct stacks in one interval, counted for each thread
  uint32_t copy_bytes = 32768;
  NameOptions names;

  uint64_t slice_ns() const { return timeline ? 100'000'000 : 0; }
};

}  // namespace tracelet
