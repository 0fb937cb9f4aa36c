// Uses MS milliseconds of CPU time under known stacks: burn MODE MS [DEPTH]
//   split      three quarters in main > heavy_part, a quarter in main > light_part
//   read_split the same, after reading the first byte of its own file
//   threads    half in early_thread, half in late_thread, which starts after "go"
//   qsort      in main > sort_numbers > libc > compare_slowly
//   vdso       in main > read_clock > clock_gettime > the vDSO
//   kernel     in main > read_zeroes > read > the kernel
//   recursion  in heavy_part, under DEPTH frames of descend
//   wide       in heavy_part, under DEPTH frames of 64 KiB each
#include <fcntl.h>
#include <pthread.h>
#include <string.h>

#include "workload.h"

static long cpu_ms;
static pthread_barrier_t start;

static long deadline_ns(void) { return clock_ns(CLOCK_THREAD_CPUTIME_ID) + cpu_ms * 1000000; }

FRAME static void heavy_part(long length_ms) { spin_ms(length_ms); }

FRAME static void light_part(long length_ms) { spin_ms(length_ms); }

FRAME static void* early_thread(void* unused) {
  pthread_barrier_wait(&start);
  spin_ms(cpu_ms / 2);
  return unused;
}

FRAME static void* late_thread(void* unused) {
  spin_ms(cpu_ms / 2);
  return unused;
}

static void finish_threads(pthread_t early) {
  pthread_t late;
  must(pthread_create(&late, NULL, late_thread, NULL) == 0, "pthread_create");
  pthread_barrier_wait(&start);
  pthread_join(early, NULL);
  pthread_join(late, NULL);
}

FRAME static int compare_slowly(const void* left, const void* right) {
  for (int turn = 0; turn < 20000; ++turn) __asm__ volatile("");
  return *(const int*)left - *(const int*)right;
}

FRAME static void sort_numbers(void) {
  int numbers[64] = {0};
  for (const long end_ns = deadline_ns(); clock_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns;) {
    qsort(numbers, 64, sizeof numbers[0], compare_slowly);
  }
}

FRAME static void read_clock(void) {
  for (const long end_ns = deadline_ns(); clock_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns;) {
    // The coarse clock stays in the vDSO whatever the machine's clock source is.
    for (int call = 0; call < 50000; ++call) clock_ns(CLOCK_MONOTONIC_COARSE);
  }
}

FRAME static void read_zeroes(void) {
  static char buffer[1 << 20];
  const int zero = open("/dev/zero", O_RDONLY);
  for (const long end_ns = deadline_ns(); clock_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns;) {
    must(read(zero, buffer, sizeof buffer) > 0, "read");
  }
}

FRAME static void descend(long depth) { depth > 1 ? descend(depth - 1) : heavy_part(cpu_ms); }

FRAME static void descend_widely(long depth) {
  char padding[64 << 10];
  __asm__ volatile("" : : "r"(padding) : "memory");
  depth > 1 ? descend_widely(depth - 1) : heavy_part(cpu_ms);
}

int main(int argc, char** argv) {
  const char* mode = argc > 1 ? argv[1] : "";
  cpu_ms = number_argument(argc, argv, 2, 200);
  const long depth = number_argument(argc, argv, 3, 1);
  pthread_t early = 0;
  if (strcmp(mode, "threads") == 0) {
    pthread_barrier_init(&start, NULL, 2);
    must(pthread_create(&early, NULL, early_thread, NULL) == 0, "pthread_create");
  }

  ready();
  const long start_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
  const int reads_itself = strcmp(mode, "read_split") == 0;
  char byte = 0;
  if (reads_itself) must(read(open(argv[0], O_RDONLY), &byte, 1) == 1, "read");
  if (reads_itself || strcmp(mode, "split") == 0) {
    heavy_part(cpu_ms * 3 / 4);
    light_part(cpu_ms / 4);
  }
  if (early != 0) finish_threads(early);
  if (strcmp(mode, "qsort") == 0) sort_numbers();
  if (strcmp(mode, "vdso") == 0) read_clock();
  if (strcmp(mode, "kernel") == 0) read_zeroes();
  if (strcmp(mode, "recursion") == 0) descend(depth);
  if (strcmp(mode, "wide") == 0) descend_widely(depth);
  truth("\"cpu_ns\": %ld", clock_ns(CLOCK_PROCESS_CPUTIME_ID) - start_ns);
}
