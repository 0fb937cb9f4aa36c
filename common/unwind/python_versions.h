// The versions of CPython whose frames can be read.
#pragma once

#include <cstdint>
#include <span>

#include "bpf/lib/python_layout.h"

namespace tracelet {

struct PythonVersion {
  uint32_t major = 0;
  uint32_t minor = 0;
  python_layout layout{};
};

// A layout's number is one more than its index here.
std::span<const PythonVersion> python_versions();

}  // namespace tracelet
