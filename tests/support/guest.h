// Tests under scripts/guest, where the machine is ours to change and time is slow and uneven.
//
// scripts/test runs two kinds of test there: every GUEST_TEST, and each ordinary test whose name
// ends in "OnEveryKernel". Together they must load and fire every BPF program.
#pragma once

namespace tracelet::test {

bool in_guest();

// The error to allow in a time or a sampled share: this fraction on the host, more in a guest.
double tolerance(double fraction);

// How much work to do: `amount` on the host, a twentieth of it under emulation.
long scaled(long amount);

bool register_guest_test(const char* suite, const char* name, const char* file, int line,
                         void (*body)());

}  // namespace tracelet::test

// A test that traces or changes the whole system. It exists only in a guest, as Suite.NameInGuest.
#define GUEST_TEST(Suite, Name)                                                                   \
  struct Suite##Name##InGuest {                                                                   \
    static void body();                                                                           \
    static inline const bool registered =                                                         \
        ::tracelet::test::register_guest_test(#Suite, #Name "InGuest", __FILE__, __LINE__, body); \
  };                                                                                              \
  void Suite##Name##InGuest::body()
