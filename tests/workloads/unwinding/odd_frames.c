// Uses MS milliseconds of CPU time in frames that are hard to unwind: odd_frames MODE MS
//   signal  in main > be_interrupted > the signal's frame > handle_signal
//   alarm   in main > await_alarm > spin_until_handled, a leaf > the signal's frame > handle_signal
//   calls   in main > call_tiny_functions > tiny_caller > tiny_leaf, all prologue and epilogue
//   plt     in main > call_through_plt > the stub of a library function that does next to nothing
//   libc    in a second thread: use_library > qsort > compare_as_text > snprintf
//   spawn   in main > start_threads, and so inside clone()
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/time.h>

#include "../workload.h"

static long cpu_ms;
static long end_ns;
static volatile sig_atomic_t was_handled;

static int is_time_left(void) { return clock_ns(CLOCK_PROCESS_CPUTIME_ID) < end_ns; }

FRAME static void handle_signal(int number) {
  (void)number;
  spin_ms(cpu_ms);
  was_handled = 1;
}

FRAME static void be_interrupted(void) {
  signal(SIGUSR1, handle_signal);
  raise(SIGUSR1);
}

FRAME static void spin_until_handled(void) {
  while (!was_handled) continue;
}

// This timer runs only while the process does, in its own code.
FRAME static void await_alarm(void) {
  signal(SIGVTALRM, handle_signal);
  const struct itimerval soon = {.it_value = {.tv_usec = 30000}};
  setitimer(ITIMER_VIRTUAL, &soon, NULL);
  spin_until_handled();
}

FRAME static int tiny_leaf(int number) { return number + 1; }

FRAME static int tiny_caller(int number) { return tiny_leaf(number) + 1; }

FRAME static void call_tiny_functions(void) {
  while (is_time_left()) {
    for (int call = 0; call < 100000; ++call) tiny_caller(call);
  }
}

FRAME static void call_through_plt(void) {
  while (is_time_left()) {
    for (int call = 0; call < 100000; ++call) __asm__ volatile("" : : "r"(abs(call)));
  }
}

FRAME static int compare_as_text(const void* left, const void* right) {
  char texts[2][64];
  snprintf(texts[0], sizeof texts[0], "%8.3f %s", *(const double*)left, "left");
  snprintf(texts[1], sizeof texts[1], "%8.3f %s", *(const double*)right, "right");
  free(strdup(texts[0]));
  return strcmp(texts[0], texts[1]);
}

FRAME static void* use_library(void* unused) {
  double numbers[64];
  while (is_time_left()) {
    for (int at = 0; at < 64; ++at) numbers[at] = at * 7919 % 101 / 7.0;
    qsort(numbers, 64, sizeof numbers[0], compare_as_text);
  }
  return unused;
}

FRAME static void* do_nothing(void* unused) { return unused; }

FRAME static void run_thread(void* (*function)(void*)) {
  pthread_t thread;
  must(pthread_create(&thread, NULL, function, NULL) == 0, "pthread_create");
  pthread_join(thread, NULL);
}

FRAME static void start_threads(void) {
  while (is_time_left()) run_thread(do_nothing);
}

int main(int argc, char** argv) {
  const char* mode = argc > 1 ? argv[1] : "";
  cpu_ms = number_argument(argc, argv, 2, 200);
  ready();
  end_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID) + cpu_ms * 1000000;
  if (strcmp(mode, "signal") == 0) be_interrupted();
  if (strcmp(mode, "alarm") == 0) await_alarm();
  if (strcmp(mode, "calls") == 0) call_tiny_functions();
  if (strcmp(mode, "plt") == 0) call_through_plt();
  if (strcmp(mode, "libc") == 0) run_thread(use_library);
  if (strcmp(mode, "spawn") == 0) start_threads();
  truth("\"cpu_ns\": %ld", clock_ns(CLOCK_PROCESS_CPUTIME_ID));
}
