// The arm64 kernel's registers and thread state.
#pragma once

#include "vmlinux/core.h"

#define TIF_32BIT 22  // a bit of thread_info.flags
#define PSR_MODE32_BIT 0x10

struct pt_regs {
  __u64 regs[31];
  __u64 sp;
  __u64 pc;
  __u64 pstate;
  __u64 orig_x0;    // the system call's first argument, which its result overwrites
  __s32 syscallno;  // -1 after an interrupt or exception
} KERNEL_TYPE;

struct thread_info {
  unsigned long flags;
  __u32 cpu;
} KERNEL_TYPE;

struct thread_struct {
  struct {
    unsigned long tp_value;
  } uw;
} KERNEL_TYPE;
