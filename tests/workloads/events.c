// events N [THREADS]: each thread causes N of each event, each from a function of its own.
// events N 0: a child process does, once its parent has been told to go.
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define _SDT_HAS_SEMAPHORES 1  // NOLINT(bugprone-reserved-identifier): <sys/sdt.h> asks for it
#include <sys/sdt.h>

#include "workload.h"

enum { kPageBytes = 4096, kMostThreads = 16 };

static long rounds;
// On a page of its own, which the kernel can find in a new process whatever the linker.
volatile unsigned short demo_order_semaphore __attribute__((section(".probes"), aligned(4096)));

FRAME static void touch_pages(void) {
  volatile char* pages = mmap(NULL, (rounds + 1) * kPageBytes, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  must(pages != MAP_FAILED, "mmap");
  madvise((void*)pages, (rounds + 1) * kPageBytes, MADV_NOHUGEPAGE);
  for (long page = 0; page < rounds; ++page) pages[page * kPageBytes] = 1;
}

FRAME static void allocate(void) {
  for (long round = 0; round < rounds; ++round) {
    void* volatile block = malloc(32);
    free(block);
  }
}

FRAME long own_function(long value) { return value + 1; }

FRAME static void call_own(void) {
  for (long round = 0; round < rounds;) round = own_function(round);
}

// Silent unless the tracer has raised the semaphore.
FRAME static void take_orders(void) {
  for (long round = 0; round < rounds; ++round) {
    if (demo_order_semaphore) DTRACE_PROBE1(demo, order, round);
  }
}

FRAME static void ask_parent(void) {
  for (long round = 0; round < rounds; ++round) syscall(SYS_getppid);
}

FRAME static void read_zeros(void) {
  const int zeros = open("/dev/zero", O_RDONLY);
  char byte = 0;
  for (long round = 0; round < rounds; ++round) must(read(zeros, &byte, 1) == 1, "read");
  close(zeros);
}

FRAME static void send_signals(void) {
  for (long round = 0; round < rounds; ++round) raise(SIGURG);
}

FRAME static void* cause_events(void* unused) {
  touch_pages();
  allocate();
  call_own();
  take_orders();
  ask_parent();
  read_zeros();
  send_signals();
  return unused;
}

FRAME static void work_in_child(void) {
  const pid_t child = fork();
  if (child == 0) _exit(cause_events(NULL) != NULL);
  must(waitpid(child, NULL, 0) == child, "waitpid");
}

int main(int argc, char** argv) {
  rounds = number_argument(argc, argv, 1, 1000);
  const long threads = number_argument(argc, argv, 2, 1);
  must(threads <= kMostThreads, "THREADS");
  ready();
  struct rusage before;
  getrusage(RUSAGE_SELF, &before);
  const long start_ns = clock_ns(CLOCK_MONOTONIC);
  pthread_t others[kMostThreads];
  for (long at = 1; at < threads; ++at) pthread_create(&others[at], NULL, cause_events, NULL);
  if (threads == 0) work_in_child();
  if (threads > 0) cause_events(NULL);
  for (long at = 1; at < threads; ++at) pthread_join(others[at], NULL);
  struct rusage after;
  getrusage(RUSAGE_SELF, &after);
  truth("\"events\": %ld, \"faults\": %ld, \"elapsed_ns\": %ld", rounds * (threads ? threads : 1),
        after.ru_minflt + after.ru_majflt - before.ru_minflt - before.ru_majflt,
        clock_ns(CLOCK_MONOTONIC) - start_ns);
  return 0;
}
