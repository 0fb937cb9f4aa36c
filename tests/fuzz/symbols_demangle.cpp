// A symbol's name, on its way through libiberty.
#include "symbols/demangle.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  tracelet::demangled({data, size});
  return 0;
}
