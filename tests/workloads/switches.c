// Two threads on one CPU switch a known number of times: switches ROUND_TRIPS [YIELDS]
// They pass a byte to and fro in `volley`, then force YIELDS involuntary switches in `give_way`.
#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>

#include "laps.h"
#include "workload.h"

static long round_trips;
static long yields;
static int there[2];
static int back[2];

static struct rusage usage_so_far(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return usage;
}

FRAME static void volley(int from, int to, long trips) {
  char ball;
  for (long trip = 0; trip < trips; ++trip) {
    must(read(from, &ball, 1) == 1 && write(to, &ball, 1) == 1, "volley");
  }
}

static void serve(long trips) { volley(back[0], there[1], trips); }

FRAME static void give_way(void) {
  static _Atomic long goal;
  goal = usage_so_far().ru_nivcsw + yields;
  while (usage_so_far().ru_nivcsw < goal) sched_yield();
}

static void* partner(void* unused) {
  volley(there[0], back[1], round_trips);
  give_way();
  return unused;
}

int main(int argc, char** argv) {
  round_trips = number_argument(argc, argv, 1, 1000);
  yields = number_argument(argc, argv, 2, 0);
  cpu_set_t one_cpu;
  CPU_ZERO(&one_cpu);
  CPU_SET(sched_getcpu(), &one_cpu);
  must(sched_setaffinity(0, sizeof one_cpu, &one_cpu) == 0, "sched_setaffinity");
  must(pipe(there) == 0 && pipe(back) == 0 && write(there[1], "o", 1) == 1, "pipe");

  ready();
  const struct rusage before = usage_so_far();
  const long start_ns = clock_ns(CLOCK_MONOTONIC);
  pthread_t thread;
  must(pthread_create(&thread, NULL, partner, NULL) == 0, "pthread_create");
  const struct laps laps = time_laps(round_trips, serve);
  give_way();
  pthread_join(thread, NULL);
  const long elapsed_ns = clock_ns(CLOCK_MONOTONIC) - start_ns;
  const struct rusage after = usage_so_far();
  const long voluntary = after.ru_nvcsw - before.ru_nvcsw;
  const long involuntary = after.ru_nivcsw - before.ru_nivcsw;
  truth(
      "\"events\": %ld, \"voluntary\": %ld, \"involuntary\": %ld, \"elapsed_ns\": %ld, "
      "\"undisturbed_ns\": %ld",
      voluntary + involuntary, voluntary, involuntary, elapsed_ns, laps.undisturbed_ns);
}
