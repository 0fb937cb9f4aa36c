// Threads that want a CPU all the time: spinners THREADS MILLISECONDS [CPU]
// They share one CPU for that long by the wall clock, and report the kernel's count of their waits.
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>

#include "workload.h"

enum { kMostSpinners = 64 };

static long spin_until_ns;
static _Atomic long waited_ns;
static _Atomic long turns;

// Adds the calling thread's schedstat to the totals, or with a sign of -1 takes it away.
static void add_schedstat(long sign) {
  char text[128] = "";
  const int file = open("/proc/thread-self/schedstat", O_RDONLY);
  must(file >= 0 && read(file, text, sizeof text - 1) > 0 && close(file) == 0, "schedstat");
  char* rest = text;
  strtol(rest, &rest, 10);
  waited_ns += sign * strtol(rest, &rest, 10);
  turns += sign * strtol(rest, &rest, 10);
}

FRAME static void* spinner(void* unused) {
  while (clock_ns(CLOCK_MONOTONIC) < spin_until_ns) {
    for (long turn = 0; turn < 50000; ++turn) __asm__ volatile("");
  }
  add_schedstat(1);
  return unused;
}

int main(int argc, char** argv) {
  const long count = number_argument(argc, argv, 1, 2);
  must(count >= 1 && count <= kMostSpinners, "THREADS");
  const long cpu = number_argument(argc, argv, 3, sched_getcpu());
  cpu_set_t shared_cpu;
  CPU_ZERO(&shared_cpu);
  CPU_SET(cpu, &shared_cpu);
  must(sched_setaffinity(0, sizeof shared_cpu, &shared_cpu) == 0, "sched_setaffinity");

  ready();
  add_schedstat(-1);
  spin_until_ns = clock_ns(CLOCK_MONOTONIC) + number_argument(argc, argv, 2, 500) * 1000000;
  pthread_t others[kMostSpinners];
  for (long at = 1; at < count; ++at) {
    must(pthread_create(&others[at], NULL, spinner, NULL) == 0, "pthread_create");
  }
  spinner(NULL);
  for (long at = 1; at < count; ++at) pthread_join(others[at], NULL);
  truth("\"wait_ns\": %ld, \"waits\": %ld", waited_ns, turns);
}
