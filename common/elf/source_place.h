// A place in a program's source, as a file's tables give it.
#pragma once

#include <cstdint>
#include <string>

namespace tracelet {

// Any part may be unknown: empty or 0.
struct SourcePlace {
  std::string function;
  std::string file;
  uint32_t line = 0;
};

}  // namespace tracelet
