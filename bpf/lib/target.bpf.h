// The target filter. Including it adds is_target() and the three programs that keep it right.
//
// Selection by ID or descent is settled when a thread is born and kept as two bits for each kernel
// thread ID. The test on the hot path is then one load, whatever the selectors and namespace, and
// a reused ID never inherits its last owner's bits. A thread can change its name and its cgroup at
// any time, so those are read from the task, if they were asked for.
#pragma once

#include "bpf/lib/cgroup.bpf.h"
#include "bpf/lib/task_iterator.bpf.h"
#include "bpf/lib/window.bpf.h"

#define PID_LIMIT (1 << 22)
// Without atomic operations on bits, each thread has a byte to itself.
#define MARK_BITS (TRACELET_PORTABLE ? 8 : 2)
#define MARKS_PER_WORD (64 / MARK_BITS)
// Given by the user. Where no IDs were given it marks the tool's own threads, to leave them out.
#define MARK_LISTED 1ULL
#define MARK_DESCENDANT 2ULL
#define MARK_ALL (MARK_LISTED | MARK_DESCENDANT)

struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, PID_LIMIT / MARKS_PER_WORD);
  __type(key, __u32);
  __type(value, __u64);
} target_marks SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, 1);  // the loader sets it
  __type(key, __u32);
  __type(value, __u32);
} target_ids SEC(".maps");

// The scan repeats until this stops growing.
__u64 target_scan_changes = 0;

static __always_inline __u64* marks_word(__u32 tid) {
  const __u32 index = tid / MARKS_PER_WORD;
  return bpf_map_lookup_elem(&target_marks, &index);
}

static __always_inline __u64 marks_of(__u32 tid) {
  const __u64* word = marks_word(tid);
  return word ? *word >> tid % MARKS_PER_WORD * MARK_BITS & MARK_ALL : 0;
}

static __always_inline void set_marks(__u32 tid, __u64 marks) {
  __u64* word = marks_word(tid);
  if (!word || marks_of(tid) == marks) return;
  if (TRACELET_PORTABLE) {
    ((volatile __u8*)word)[tid % MARKS_PER_WORD] = marks;
    return;
  }
  const __u32 shift = tid % MARKS_PER_WORD * MARK_BITS;
  __sync_fetch_and_or(word, marks << shift);
  __sync_fetch_and_and(word, ~((MARK_ALL ^ marks) << shift));
}

static __always_inline bool selects_by_id(void) {
  return target_config.id_kinds || target_config.command_pid;
}

static __always_inline bool has_target_name(struct task_struct* task) {
  if (!target_config.comm_mask[0]) return true;
  struct task_struct* leader = FIELD(task, group_leader);
  return (comm_word(leader, 0) & target_config.comm_mask[0]) == target_config.comm[0] &&
         (comm_word(leader, 1) & target_config.comm_mask[1]) == target_config.comm[1];
}

static __always_inline bool is_selected(struct task_struct* task) {
  const __u64 marks = marks_of(FIELD(task, pid));
  if (target_config.follows_children && (marks & MARK_DESCENDANT)) return true;
  return (marks & MARK_LISTED) == selects_by_id() && has_target_name(task);
}

// Call it first: threads that are not traced pay for whatever comes before. With no selector it
// holds for the idle task too.
static __always_inline bool is_target(struct task_struct* task) {
  return is_selected(task) && is_in_target_cgroup(task);
}

// For the scheduler's hooks, where the idle task is always waiting.
static __always_inline bool is_target_thread(struct task_struct* task) {
  return is_target(task) && !is_idle_task(task);
}

static __always_inline __u64 marks_by_descent(struct task_struct* parent) {
  return target_config.follows_children && is_selected(parent) ? MARK_DESCENDANT : 0;
}

static __always_inline __u64 marks_shared_by_threads(void) {
  return target_config.id_kinds & TARGET_TID ? MARK_DESCENDANT : MARK_ALL;
}

TRACEPOINT(sched_process_fork)
int BPF_PROG(target_fork, struct task_struct* parent, struct task_struct* child) {
  const bool is_thread = FIELD(child, tgid) == FIELD(parent, tgid);
  set_marks(FIELD(child, pid), is_thread ? marks_of(FIELD(parent, pid)) & marks_shared_by_threads()
                                         : marks_by_descent(parent));
  return 0;
}

TRACEPOINT(sched_process_exec)
int BPF_PROG(target_exec, struct task_struct* task, int old_tid) {
  // A thread that execs takes over the main thread's ID, and the scan may have marked only that.
  __u64 marks = marks_of(old_tid) | (marks_of(FIELD(task, pid)) & marks_shared_by_threads());
  if (target_config.command_pid && visible_pid(task) == target_config.command_pid) {
    marks = MARK_DESCENDANT;
  }
  set_marks(FIELD(task, pid), marks);
  return 0;
}

static __always_inline __u32 given_as(__u32 id, __u32 kind) {
  const __u32* kinds = bpf_map_lookup_elem(&target_ids, &id);
  return kinds ? *kinds & kind : 0;
}

static __always_inline __u64 initial_marks(struct task_struct* task) {
  const __u32 pid = visible_pid(task);
  if (pid == target_config.own_pid) return selects_by_id() ? 0 : MARK_LISTED;
  const __u32 kinds = given_as(pid, TARGET_PID) | given_as(visible_tid(task), TARGET_TID);
  const bool listed = kinds && kinds == target_config.id_kinds;
  return (listed ? MARK_LISTED : 0) | marks_by_descent(FIELD(task, real_parent));
}

// Before the trace starts, marks the threads that exist already. At any time, lists the targets.
TASK_ITERATOR
int target_scan(task_iteration* context) {
  struct task_struct* task = visited_task(context);
  if (!task || (FIELD(task, flags) & PF_EXITING)) return 0;
  const __u64 added = current_interval() ? 0 : initial_marks(task) & ~marks_of(FIELD(task, pid));
  if (added) {
    set_marks(FIELD(task, pid), marks_of(FIELD(task, pid)) | added);
    ++target_scan_changes;
  }
  if (!is_target(task)) return 0;
  const struct target_thread thread = identify_thread(task);
  write_output(output_of(context), &thread, sizeof thread);
  return 0;
}

#if TRACELET_PORTABLE
// The loader attaches this for one system call, to learn where a task's registers are saved. What
// the helpers say of the task must agree with what is read from it, or the BTF is not this
// kernel's.
SEC("raw_tp")
int BPF_PROG(target_find_registers, __u64 registers) {
  struct task_struct* task = current_task();
  __u64 comm[2];
  bpf_get_current_comm(comm, sizeof comm);
  const struct upid* id = id_at_level(FIELD(task, thread_pid), 0);
  const __u64 ids = (__u64)FIELD(task, group_leader, pid) << 32 | FIELD(task, pid);
  if (ids == bpf_get_current_pid_tgid() && (__u8)comm[0] == (__u8)comm_word(task, 0) &&
      FIELD(id, nr) == (int)ids) {
    portable.registers_offset = registers - (__u64)FIELD(task, stack);
  }
  return 0;
}
#endif
