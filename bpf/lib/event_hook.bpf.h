// The programs that turn system calls and probes into calls of on_event(), which the includer
// defines. common/collect/event_hooks.h loads and attaches those that its events need.
#pragma once

#include "bpf/lib/event_hook.h"
#include "bpf/lib/syscall.bpf.h"
#include "bpf/lib/target.bpf.h"

const volatile struct syscall_events syscall_events = {};

// Processes that became targets during the trace. A probe that is bound to a process misses them.
__u64 new_processes = 0;

// `hook` is the program's own argument. It may be preempted.
static __always_inline void on_event(void* hook, __u32 event);

static __always_inline void on_syscall(void* hook, const volatile __u16* events, __u32 number) {
  __u64 slot = syscall_slot(syscall_id(current_task(), number));
  barrier_var(slot);  // keeps the bounds check where the verifier can see it
  if (slot < SYSCALL_SLOTS && events[slot]) on_event(hook, events[slot] - 1);
}

TRACEPOINT(sys_enter)
int BPF_PROG(hook_syscall_entry, struct pt_regs* registers, long number) {
  on_syscall(ctx, syscall_events.on_entry, number);
  return 0;
}

TRACEPOINT(sys_exit)
int BPF_PROG(hook_syscall_exit, struct pt_regs* registers) {
  on_syscall(ctx, syscall_events.on_exit, syscall_number(registers));
  return 0;
}

// For uprobes as well. Linux 5.10 has no cookies, so there each event needs a program of its own.
SEC("kprobe")
int hook_probe(void* registers) {
  on_event(registers, TRACELET_PORTABLE ? 0 : bpf_get_attach_cookie(registers));
  return 0;
}

TRACEPOINT(sched_process_fork)
int BPF_PROG(hook_new_child, struct task_struct* parent, struct task_struct* child) {
  if (FIELD(child, tgid) != FIELD(parent, tgid) && is_target(child))
    __sync_fetch_and_add(&new_processes, 1);
  return 0;
}

TRACEPOINT(sched_process_exec)
int BPF_PROG(hook_new_name, struct task_struct* task) {
  if (target_config.comm_mask[0] && is_target(task)) __sync_fetch_and_add(&new_processes, 1);
  return 0;
}
