// The x86-64 side of registers.bpf.h.
#pragma once

#include "bpf/lib/unwind_rule.h"
#include "vmlinux/task.h"

enum {
  NR_READ = 0,
  NR_RT_SIGRETURN = 15,
  NR_PREAD = 17,
  NR_SENDFILE = 40,
  NR_CLONE = 56,
  NR_LAST_FORK = 58,  // fork and vfork follow clone
  NR_EXECVE = 59,
  NR_EXIT = 60,
  NR_FUTEX = 202,
  NR_EXIT_GROUP = 231,
  NR_SPLICE = 275,
  NR32_EXIT_GROUP = 252,
};

// In glibc's control block of a thread: the values of its first pthread keys.
#define GLIBC_PAIRS_OFFSET 0x310

static __always_inline __u64 saved_pc(const struct pt_regs* registers) { return registers->ip; }

static __always_inline __u64 saved_sp(const struct pt_regs* registers) { return registers->sp; }

// Negative if the kernel was entered by an interrupt or exception.
static __always_inline int syscall_number(const struct pt_regs* registers) {
  return (int)registers->orig_ax;
}

static __always_inline bool makes_32_bit_call(const struct task_struct* task) {
  return task->thread_info.status & TS_COMPAT;
}

// The kernel puts -ENOSYS where the result will go when a call begins.
static __always_inline bool is_in_syscall(const struct pt_regs* registers) {
  return syscall_number(registers) >= 0 && (long)registers->ax == -ENOSYS;
}

// The barriers keep the compiler from choosing between two fields' addresses, which the verifier
// refuses.
static __always_inline __u64 wide_or_narrow(__u64 wide, __u64 narrow, bool is_32_bit) {
  barrier_var(wide);
  barrier_var(narrow);
  return is_32_bit ? (__u32)narrow : wide;
}

// `index` is a constant from 0 to 5.
static __always_inline __u64 syscall_argument(const struct pt_regs* from, int index,
                                              bool is_32_bit) {
  if (index == 0) return wide_or_narrow(from->di, from->bx, is_32_bit);
  if (index == 1) return wide_or_narrow(from->si, from->cx, is_32_bit);
  if (index == 2) return wide_or_narrow(from->dx, from->dx, is_32_bit);
  if (index == 3) return wide_or_narrow(from->r10, from->si, is_32_bit);
  if (index == 4) return wide_or_narrow(from->r8, from->di, is_32_bit);
  return wide_or_narrow(from->r9, from->bp, is_32_bit);
}

// For kprobes. `index` is a constant from 0 to 2.
static __always_inline __u64 function_argument(const struct pt_regs* from, int index) {
  return index == 0 ? from->di : index == 1 ? from->si : from->dx;
}

static __always_inline long function_result(const struct pt_regs* from) { return (long)from->ax; }

// Sets all of the cursor but its pc.
static __always_inline void start_cursor(struct unwind_cursor* cursor, const struct pt_regs* from,
                                         const struct mm_struct* memory) {
  // Volatile, or the compiler would gather them on BPF's small stack first.
  volatile __u64* to = cursor->registers;
  to[0] = from->ax;
  to[1] = from->dx;
  to[2] = from->cx;
  to[3] = from->bx;
  to[4] = from->si;
  to[5] = from->di;
  to[6] = from->bp;
  to[7] = from->sp;
  to[8] = from->r8;
  to[9] = from->r9;
  to[10] = from->r10;
  to[11] = from->r11;
  to[12] = from->r12;
  to[13] = from->r13;
  to[14] = from->r14;
  to[15] = from->r15;
  cursor->known = UNWIND_ALL_KNOWN;
  cursor->is_32_bit = (__u16)from->cs == USER32_CS;
}

// It points at the C library's control block of the thread, or just past it.
static __always_inline __u64 thread_pointer(const struct task_struct* task) {
  return task->thread.fsbase;
}

// What pthread_self() returns in the thread, or 0.
static __always_inline __u64 thread_block(const struct task_struct* task) {
  return thread_pointer(task);
}

// The kernel stack pointer that the last context switch saved, or 0 if kernel stacks are not to be
// remembered by their return addresses.
static __always_inline __u64 switched_sp(const struct task_struct* task) { return task->thread.sp; }

// By the error code that the page fault tracepoints give.
static __always_inline bool faulted_on_present_page(__u64 error_code) {
  return error_code & X86_PF_PROT;
}
