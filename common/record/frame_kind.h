// Tells kernel, JIT and native frames apart in files whose writer did not say which is which.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/text.h"
#include "model/profile.h"

namespace tracelet {

inline FrameKind guess_frame_kind(std::string_view module, uint64_t address) {
  // The top of the address space is the kernel's on x86-64 and on arm64.
  constexpr uint64_t kKernelStart = 0xffff'0000'0000'0000;
  if (address >= kKernelStart || module.starts_with("[kernel")) return FrameKind::kernel;
  if (base_name(module).starts_with("perf-") && module.ends_with(".map")) return FrameKind::jit;
  return module.empty() ? FrameKind::name : FrameKind::native;
}

}  // namespace tracelet
