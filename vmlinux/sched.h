// The scheduler's queues, and its account of CPU quotas.
#pragma once

#include "vmlinux/task.h"

struct rq {
  __u64 clock;
  __u64 clock_task;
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

// Early releases of Linux 5.10 and 5.15.
struct cfs_rq___old {
  __u64 throttled_clock_task;
  __u64 throttled_clock_task_time;
} KERNEL_TYPE;

struct sched_entity {
  struct cfs_rq* cfs_rq;
  __u64 sum_exec_runtime;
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

// What the kernel notes of a task's stalls.
struct task_struct___stalls {
  unsigned int in_iowait : 1;
  unsigned int in_memstall : 1;  // only with pressure stall information
  unsigned long min_flt;
  unsigned long maj_flt;
  struct {
    struct {
      unsigned long sig[1];
    } signal;
  } pending;
  struct {
    void* next;
  } children;
} KERNEL_TYPE;

#define TASK_UNINTERRUPTIBLE 0x002
#define TASK_STOPPED_OR_TRACED 0x00c
#define TASK_NOLOAD 0x400
#define TASK_FROZEN 0x8000
#define PF_MEMALLOC 0x00000800
#define SIGKILL 9
