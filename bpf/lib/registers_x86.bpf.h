// The x86-64 side of registers.bpf.h.
#pragma once

#include "bpf/lib/builds.bpf.h"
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

static __always_inline __u64 saved_pc(const struct pt_regs* registers) {
  return FIELD(registers, ip);
}

// A perf event's context is read in place in both builds: the verifier rewrites the load.
static __always_inline __u64 sampled_pc(const struct pt_regs* sample) { return sample->ip; }

static __always_inline __u64 saved_sp(const struct pt_regs* registers) {
  return FIELD(registers, sp);
}

// Negative if the kernel was entered by an interrupt or exception.
static __always_inline int syscall_number(const struct pt_regs* registers) {
  return (int)FIELD(registers, orig_ax);
}

static __always_inline bool makes_32_bit_call(const struct task_struct* task) {
  return FIELD(task, thread_info.status) & TS_COMPAT;
}

// The kernel puts -ENOSYS where the result will go when a call begins.
static __always_inline bool is_in_syscall(const struct pt_regs* registers) {
  return syscall_number(registers) >= 0 && (long)FIELD(registers, ax) == -ENOSYS;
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
  if (index == 0) return wide_or_narrow(FIELD(from, di), FIELD(from, bx), is_32_bit);
  if (index == 1) return wide_or_narrow(FIELD(from, si), FIELD(from, cx), is_32_bit);
  if (index == 2) return wide_or_narrow(FIELD(from, dx), FIELD(from, dx), is_32_bit);
  if (index == 3) return wide_or_narrow(FIELD(from, r10), FIELD(from, si), is_32_bit);
  if (index == 4) return wide_or_narrow(FIELD(from, r8), FIELD(from, di), is_32_bit);
  return wide_or_narrow(FIELD(from, r9), FIELD(from, bp), is_32_bit);
}

// For kprobes. `index` is a constant from 0 to 2.
static __always_inline __u64 function_argument(const struct pt_regs* from, int index) {
  return index == 0 ? FIELD(from, di) : index == 1 ? FIELD(from, si) : FIELD(from, dx);
}

static __always_inline long function_result(const struct pt_regs* from) {
  return (long)FIELD(from, ax);
}

// Sets all of the cursor but its pc.
static __always_inline void start_cursor(struct unwind_cursor* cursor, const struct pt_regs* from,
                                         const struct mm_struct* memory) {
  // Volatile, or the compiler would gather them on BPF's small stack first.
  volatile __u64* to = cursor->registers;
  to[0] = FIELD(from, ax);
  to[1] = FIELD(from, dx);
  to[2] = FIELD(from, cx);
  to[3] = FIELD(from, bx);
  to[4] = FIELD(from, si);
  to[5] = FIELD(from, di);
  to[6] = FIELD(from, bp);
  to[7] = FIELD(from, sp);
  to[8] = FIELD(from, r8);
  to[9] = FIELD(from, r9);
  to[10] = FIELD(from, r10);
  to[11] = FIELD(from, r11);
  to[12] = FIELD(from, r12);
  to[13] = FIELD(from, r13);
  to[14] = FIELD(from, r14);
  to[15] = FIELD(from, r15);
  cursor->known = UNWIND_ALL_KNOWN;
  cursor->is_32_bit = (__u16)FIELD(from, cs) == USER32_CS;
}

// It points at the C library's control block of the thread, or just past it.
static __always_inline __u64 thread_pointer(const struct task_struct* task) {
  return FIELD(task, thread.fsbase);
}

// What pthread_self() returns in the thread, or 0.
static __always_inline __u64 thread_block(const struct task_struct* task) {
  return thread_pointer(task);
}

// By the error code that the page fault tracepoints give.
static __always_inline bool faulted_on_present_page(__u64 error_code) {
  return error_code & X86_PF_PROT;
}
