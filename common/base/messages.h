// Lines for the person at the terminal. They go to stderr, so that stdout holds the report alone.
#pragma once

#include <string_view>

namespace tracelet {

// One line, made printable.
void tell(std::string_view line);

// tell(), after "Warning: ".
void warn(std::string_view line);

}  // namespace tracelet
