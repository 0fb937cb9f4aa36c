// Its main thread exits before "ready". Another then uses MS milliseconds of CPU time in survive.
#include <pthread.h>

#include "../workload.h"

static long cpu_ms;
static pthread_t main_thread;

// Joining the main thread returns before the kernel has taken its memory away.
static int main_thread_has_memory(void) {
  char target[1];
  return readlink("/proc/self/exe", target, sizeof target) > 0;
}

FRAME static void* survive(void* unused) {
  pthread_join(main_thread, NULL);
  while (main_thread_has_memory()) usleep(1000);
  ready();
  spin_ms(cpu_ms);
  truth("\"cpu_ms\": %ld", cpu_ms);
  return unused;
}

int main(int argc, char** argv) {
  cpu_ms = argc > 1 ? atol(argv[1]) : 0;
  main_thread = pthread_self();
  pthread_t thread;
  must(pthread_create(&thread, NULL, survive, NULL) == 0, "pthread_create");
  pthread_exit(NULL);
}
