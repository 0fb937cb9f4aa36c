// Counts the stacks on which a timer or another event finds the target.
#include "bpf/profile.h"
#include "bpf/lib/stack.bpf.h"
#include "bpf/lib/target.bpf.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

const volatile struct profile_config config;

static __always_inline bool is_sampled(struct task_struct* task) {
  if (!is_target(task) || (task->pid == 0 && !config.includes_idle)) return false;
  const __u32 cpu = bpf_get_smp_processor_id() % PROFILE_MAX_CPUS;
  return !(config.skipped_cpus[cpu / 8] >> cpu % 8 & 1);
}

SEC("perf_event")
int on_sample(void* context) {
  if (is_sampled(bpf_get_current_task_btf())) count_current_stack(context, CONTEXT_INTERRUPT, 0, 1);
  return 0;
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempted, struct task_struct* previous, struct task_struct* next,
             unsigned int previous_state) {
  if (!is_sampled(previous) || (previous_state & TASK_DEAD)) return 0;
  // The scheduler's own test, by which getrusage(2) counts.
  const bool voluntary = !preempted && previous_state != TASK_RUNNING;
  count_current_stack(ctx, CONTEXT_TASK, voluntary ? SWITCH_VOLUNTARY : SWITCH_INVOLUNTARY, 1);
  return 0;
}
