// The scheduler's queues, and its account of CPU quotas.
#pragma once

#include "vmlinux/task.h"

struct rq {
  __u64 clock;
  __u64 clock_pelt;
  unsigned long lost_idle_time;
} KERNEL_TYPE;

// One cgroup's queue on one CPU.
struct cfs_rq {
  struct rq* rq;
  int throttle_count;  // how many of it and its ancestors are throttled
  __u64 throttled_clock_pelt;
  __u64 throttled_clock_pelt_time;
  __u64 throttled_clock_self;  // not in Linux 6.1
  __u64 throttled_clock_self_time;
} KERNEL_TYPE;

struct sched_entity {
  struct cfs_rq* cfs_rq;
} KERNEL_TYPE;

struct task_struct___sched {
  struct sched_entity se;
  unsigned int policy;
  unsigned long nvcsw;
  unsigned long nivcsw;
  bool throttled;  // only where each task is throttled by itself
} KERNEL_TYPE;

#define SCHED_FIFO 1
#define SCHED_RR 2
#define SCHED_DEADLINE 6
