// Makes a known number of system calls.
//   getppid COUNT   in the main thread, timed
//   threads COUNT   in each of four threads, of which two start after "go"
//   family COUNT    in this process, an early child and a late grandchild
//   failures COUNT  as many ENOENTs, twice as many EBADFs, and as many successful getppids
//   sleeps          of 20 ms and 100 ms
//   odd COUNT       calls that tracers tend to misname
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "laps.h"
#include "workload.h"

static long count;
static int gate[2];

static void call_getppid(long calls) {
  for (long call = 0; call < calls; ++call) syscall(SYS_getppid);
}

static void* call_after_gate(void* unused) {
  char byte;
  must(read(gate[0], &byte, 1) == 1, "read");
  call_getppid(count);
  return unused;
}

static void timed(void) {
  ready();
  const struct laps laps = time_laps(count, call_getppid);
  truth("\"events\": %ld, \"elapsed_ns\": %ld, \"undisturbed_ns\": %ld", count, laps.elapsed_ns,
        laps.undisturbed_ns);
}

static void threads(void) {
  pthread_t workers[4];
  for (int index = 0; index < 4; ++index) {
    if (index == 2) ready();
    must(pthread_create(&workers[index], NULL, call_after_gate, NULL) == 0, "pthread_create");
  }
  must(write(gate[1], "1234", 4) == 4, "write");
  for (int index = 0; index < 4; ++index) pthread_join(workers[index], NULL);
  truth("\"events\": %ld", 4 * count);
}

static void family(void) {
  const pid_t child = fork();
  if (child == 0) {
    call_after_gate(NULL);
    if (fork() == 0) call_getppid(count);
    wait(NULL);
    _exit(0);
  }
  ready();
  must(write(gate[1], "1", 1) == 1, "write");
  call_getppid(count);
  must(wait(NULL) == child, "wait");
  truth("\"events\": %ld, \"child\": %d", 3 * count, child);
}

static void failures(void) {
  ready();
  for (long call = 0; call < count; ++call) {
    must(chdir("/proc/none") < 0 && errno == ENOENT, "chdir");
    must(fchdir(-1) < 0 && fchdir(-2) < 0 && errno == EBADF, "fchdir");
  }
  call_getppid(count);
  truth("\"events\": %ld", 4 * count);
}

static long timed_sleep_ns(long length_ms) {
  const long start_ns = clock_ns(CLOCK_MONOTONIC);
  usleep(length_ms * 1000);
  return clock_ns(CLOCK_MONOTONIC) - start_ns;
}

static void sleeps(void) {
  ready();
  const long short_ns = timed_sleep_ns(20);
  const long long_ns = timed_sleep_ns(100);
  call_getppid(count);
  truth("\"short_ns\": %ld, \"long_ns\": %ld", short_ns, long_ns);
}

static void ignore(int signal_number) { (void)signal_number; }

// Through the 32-bit interface, where a 64-bit process can reach that.
static long other_getpid(void) {
#ifdef __x86_64__
  long result = 20;
  __asm__ volatile("int $0x80" : "+a"(result) : : "r8", "r9", "r10", "r11", "memory");
  return result;
#else
  return getpid();
#endif
}

static void odd(void) {
  enum { kCachestat = 451, kUnassigned = 9999 };
  const pid_t self = getpid();
  signal(SIGUSR1, ignore);
  ready();
  for (long call = 0; call < count; ++call) {
    must(other_getpid() == self, "getpid");
    syscall(kCachestat, -1, NULL, NULL, 0);
    syscall(kUnassigned);
    kill(self, SIGUSR1);
  }
  truth("\"events\": %ld", count);
}

int main(int argc, char** argv) {
  const char* mode = argc > 1 ? argv[1] : "";
  count = number_argument(argc, argv, 2, 100);
  must(pipe(gate) == 0, "pipe");
  if (strcmp(mode, "getppid") == 0) timed();
  if (strcmp(mode, "threads") == 0) threads();
  if (strcmp(mode, "family") == 0) family();
  if (strcmp(mode, "failures") == 0) failures();
  if (strcmp(mode, "sleeps") == 0) sleeps();
  if (strcmp(mode, "odd") == 0) odd();
}
