// A perf map, which any user can write.
#include <sys/mman.h>

#include "base/files.h"
#include "symbols/perf_map.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace tracelet;
  const Fd map(memfd_create("map", MFD_CLOEXEC));
  if (!write_all(map.get(), {data, size})) __builtin_trap();
  for (const auto& [at, function] : search_perf_map(map, {{0}, {1}, {0x10}, {UINT64_MAX}}).found) {
    if (at < function.start || function.name.empty()) __builtin_trap();
  }
  return 0;
}
