// Sums the time that threads spend off the CPU, by stack.
#include "bpf/offcputime.h"
#include "bpf/lib/kernel_stack_memo.bpf.h"
#include "bpf/lib/off_cpu.bpf.h"
#include "bpf/lib/target.bpf.h"
#include "bpf/lib/thread_store.bpf.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

const volatile struct offcputime_config config = {};

THREAD_STORE(struct off_cpu_wait)

static __always_inline bool is_traced(struct task_struct* task) {
  if (!is_target(task) || is_idle_task(task)) return false;
  if (config.only_user_threads) return !(FIELD(task, flags) & PF_KTHREAD);
  return !config.only_kernel_threads || (FIELD(task, flags) & PF_KTHREAD);
}

static __always_inline bool is_wanted_state(__u32 state) {
  if (state & TASK_DEAD) return false;
  if (!config.filters_state) return true;
  return config.state == TASK_RUNNING ? state == TASK_RUNNING : (state & config.state) != 0;
}

static __always_inline bool has_wanted_length(const struct off_cpu_wait* wait, __u64 now_ns) {
  const __u64 length_ns = wait_length_ns(&wait->timer, now_ns);
  return length_ns >= config.min_ns && length_ns <= config.max_ns;
}

static __always_inline struct off_cpu_wait* wait_of(struct task_struct* task) {
  return is_traced(task) ? find_state(task) : NULL;
}

TRACEPOINT(sched_switch)
int BPF_PROG(thread_switched, bool preempted, struct task_struct* previous,
             struct task_struct* next) {
  const __u32 previous_state = leaving_state(ctx);
  const __u32 state = preempted ? TASK_RUNNING : previous_state;
  const bool leaves = is_traced(previous) && is_wanted_state(state);
  const bool returns = !config.captures_on_return && is_traced(next);
  if (!leaves && !returns) return 0;
  const __u64 interval = current_interval();
  const __u64 now_ns = bpf_ktime_get_ns();
  struct off_cpu_wait* wait = leaves ? state_for(previous) : NULL;
  if (wait) {
    const __u64 stack = config.captures_on_return
                            ? STACK_NONE
                            : capture_switching_stack(ctx, previous, state == TASK_RUNNING);
    leave_cpu(wait, stack, state == TASK_RUNNING, now_ns);
  }
  wait = returns ? find_state(next) : NULL;
  if (wait) return_to_cpu(next, wait, interval, now_ns, 0, has_wanted_length(wait, now_ns));
  return 0;
}

TRACEPOINT(sched_exit_tp)
int BPF_PROG(thread_returned) {
  struct task_struct* task = current_task();
  struct off_cpu_wait* wait = wait_of(task);
  if (!wait || !is_waiting(&wait->timer)) return 0;
  const __u64 interval = current_interval();
  const __u64 now_ns = bpf_ktime_get_ns();
  const bool counts = interval && has_wanted_length(wait, now_ns);
  if (counts) wait->stack = capture_switching_stack(ctx, task, wait->was_preempted);
  return_to_cpu(task, wait, interval, now_ns, 0, counts);
  return 0;
}

TRACEPOINT(sched_waking)
int BPF_PROG(thread_woken, struct task_struct* task) {
  struct off_cpu_wait* wait = wait_of(task);
  if (wait) note_waker(ctx, wait);
  return 0;
}

// Runs before the trace starts and after each interval, for the threads that no hook will report
// in time: those that were blocked already, and those that still are.
SLEEPING_TASK_ITERATOR
int visit_blocked(task_iteration* context) {
  struct task_struct* task = visited_task(context);
  if (!task || !is_traced(task) || is_on_cpu(task)) return 0;
  const bool adoptable = is_wanted_state(run_state_of(task)) && !(FIELD(task, flags) & PF_EXITING);
  struct off_cpu_wait* wait = adoptable ? state_for(task) : wait_of(task);
  if (!wait) return 0;
  if (adoptable) adopt_blocked(wait);
  if (!is_waiting(&wait->timer)) return 0;

  const __u64 interval = current_interval();
  const bool counts = interval && has_wanted_length(wait, interval);
  const bool needs_stack = counts || !config.captures_on_return;
  if (needs_stack && !photograph_wait(output_of(context), task, wait)) return 0;
  if (interval) settle_off_cpu(task, wait, 0, counts);
  return 0;
}
