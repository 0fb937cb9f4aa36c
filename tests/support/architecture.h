// What tests must expect differently on each architecture.
#pragma once

namespace tracelet::test {

#ifdef __aarch64__
inline constexpr bool kIsArm64 = true;
#else
inline constexpr bool kIsArm64 = false;
#endif

// A kernel frame that lies under every system call.
inline constexpr const char* kSyscallFrame = kIsArm64 ? "do_el0_svc" : "do_syscall_64";
inline constexpr const char* kVdsoClock =
    kIsArm64 ? "__kernel_clock_gettime" : "__vdso_clock_gettime";

}  // namespace tracelet::test
