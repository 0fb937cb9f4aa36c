// Turns a linker's name for a C++ or Rust function into the programmer's.
#pragma once

#include <string>
#include <string_view>

namespace tracelet {

// Without the parameter list or Rust's hash. Any other name comes back as it is, as does one that
// takes too long: the limit uses SIGVTALRM, which the calling thread must not block.
std::string demangled(std::string_view name);

}  // namespace tracelet
