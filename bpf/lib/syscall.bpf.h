// Which system call a task is in, told from its saved registers.
#pragma once

#include "bpf/lib/syscall.h"
#include "vmlinux/task.h"

#define ENOMEM 12
#define ENOSYS 38
#define MAX_ERRNO 4095

enum {
  NR_READ = 0,
  NR_RT_SIGRETURN = 15,
  NR_PREAD = 17,
  NR_SENDFILE = 40,
  NR_CLONE = 56,
  NR_FORK = 57,
  NR_VFORK = 58,
  NR_EXECVE = 59,
  NR_EXIT = 60,
  NR_EXIT_GROUP = 231,
  NR_SPLICE = 275,
  NR_CLONE3 = 435,
  NR32_EXIT = 1,
  NR32_FORK = 2,
  NR32_CLONE = 120,
  NR32_VFORK = 190,
  NR32_EXIT_GROUP = 252,
};

static __always_inline struct pt_regs* user_registers(struct task_struct* task) {
  return (struct pt_regs*)bpf_task_pt_regs(task);
}

static __always_inline __u64 syscall_id(struct task_struct* task, __u32 number) {
  return task->thread_info.status & TS_COMPAT ? SYSCALL_32_BIT | number : number;
}

// The kernel puts -ENOSYS where the result will go when a call begins.
static __always_inline bool is_in_syscall(const struct pt_regs* registers) {
  return (int)registers->orig_ax >= 0 && (long)registers->ax == -ENOSYS;
}

// A return from a signal handler erases its own number, and its result is not its own either.
static __always_inline bool is_signal_return(const struct pt_regs* registers, long result) {
  return (int)registers->orig_ax == -1 && result != -ENOSYS;
}

// A new task returns from the call that its parent made.
static __always_inline bool is_first_return(__u64 id, long result) {
  if (result != 0) return false;
  if ((__u32)id == NR_CLONE3) return true;
  if (!(id & SYSCALL_32_BIT)) return id >= NR_CLONE && id <= NR_VFORK;
  return (__u32)id == NR32_CLONE || (__u32)id == NR32_FORK || (__u32)id == NR32_VFORK;
}

static __always_inline bool never_returns(__u64 id) {
  return id == NR_EXIT || id == NR_EXIT_GROUP || id == (SYSCALL_32_BIT | NR32_EXIT) ||
         id == (SYSCALL_32_BIT | NR32_EXIT_GROUP);
}

// 0 for a success.
static __always_inline __u32 errno_of(long result) {
  return result < 0 && result >= -MAX_ERRNO ? -result : 0;
}
