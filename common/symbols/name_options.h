// Where names may come from, and how much of them is wanted.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/units.h"

namespace tracelet {

struct NameOptions {
  bool lines = false;
  std::vector<std::string> debug_dirs;
  bool debuginfod = false;
  uint64_t debuginfod_timeout_ns = 30 * kSecondNs;  // for all downloads of one run together
};

}  // namespace tracelet
