#include "tests/support/guest.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "base/files.h"

namespace tracelet::test {
namespace {

class GuestTest : public testing::Test {
 public:
  explicit GuestTest(void (*body)()) : body_(body) {}
  void TestBody() override { body_(); }

 private:
  void (*body_)();
};

}  // namespace

// The kernel's command line, unlike the environment, cannot be set on a real machine by accident.
bool in_guest() {
  static const bool guest =
      read_file("/proc/cmdline").value_or("").find("tracelet.guest") != std::string::npos;
  return guest;
}

double tolerance(double fraction) { return in_guest() ? std::max(0.25, fraction) : fraction; }

long scaled(long amount) { return in_guest() ? std::max(1L, amount / 20) : amount; }

std::string stretched(long cpu_ms) { return std::to_string(in_guest() ? 8 * cpu_ms : cpu_ms); }

bool register_guest_test(const char* suite, const char* name, const char* file, int line,
                         void (*body)()) {
  if (!in_guest()) return false;
  // Returning the base class lets the test share a suite with plain TESTs.
  testing::RegisterTest(suite, name, nullptr, nullptr, file, line,
                        [body]() -> testing::Test* { return new GuestTest(body); });
  return true;
}

}  // namespace tracelet::test
