// Starves a thread. A child that wants a CPU all the time is put behind a real-time spinner, named
// "hog", from "ready" until "go". Only for a guest: it takes a whole CPU.
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>

#include "workload.h"

int main(void) {
  cpu_set_t last_cpu;
  CPU_ZERO(&last_cpu);
  CPU_SET(sysconf(_SC_NPROCESSORS_ONLN) - 1, &last_cpu);
  must(sched_setaffinity(0, sizeof last_cpu, &last_cpu) == 0, "sched_setaffinity");
  // The kernel holds real-time threads back for 50 ms a second. This keeps the CPU from going idle
  // then, which would void the victim's place in the line.
  if (fork() == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (;;) spin_ms(1);
  }
  const struct sched_param priority = {.sched_priority = 1};
  must(sched_setscheduler(0, SCHED_FIFO, &priority) == 0, "sched_setscheduler");
  prctl(PR_SET_NAME, "victim");
  // It has the same priority, so it is queued behind its parent and never runs.
  const pid_t victim = fork();
  if (victim == 0) return 0;
  must(victim > 0, "fork");
  prctl(PR_SET_NAME, "hog");
  must(write(STDOUT_FILENO, "ready\n", 6) == 6, "write");
  struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
  while (poll(&input, 1, 0) == 0) continue;
  truth("\"victim\": %d", victim);
}
