// What differs between architectures in a thread's saved registers and its system calls.
//
// The two files below define the same names. The first says what each one means.
#pragma once

#if defined(__TARGET_ARCH_x86)
#include "bpf/lib/registers_x86.bpf.h"
#elif defined(__TARGET_ARCH_arm64)
#include "bpf/lib/registers_arm64.bpf.h"
#endif
