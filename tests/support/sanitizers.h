// Makes a sanitizer's report from any program that a test runs fail that test, wherever the
// program's stderr goes and whatever status the test expects of it.
#pragma once

#include <string>

namespace tracelet::test {

#ifdef __SANITIZE_ADDRESS__
inline constexpr bool kSanitized = true;
#else
inline constexpr bool kSanitized = false;
#endif

// A shell command that limits what follows to this much data. With AddressSanitizer, whose shadow
// memory alone would pass any limit, it does nothing.
inline std::string data_limit(int size_mib) {
  return kSanitized ? "true" : "ulimit -d " + std::to_string(size_mib * 1024);
}

// Through the environment, for all programs that start later. Does nothing in an ordinary build.
void collect_sanitizer_reports();

// Adds a failure for each report that has come since the last call.
void fail_on_sanitizer_reports();

}  // namespace tracelet::test
