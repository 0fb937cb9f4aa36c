// usage: floor PID PROGRAM...
// Attaches these programs of floor.bpf.c until a signal ends it. "sample=HZ" samples the process.
#include <bpf/libbpf.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/syscall.h>

#include "tests/workloads/workload.h"

static int open_cpu_clock(int pid, long frequency_hz) {
  struct perf_event_attr event = {.type = PERF_TYPE_SOFTWARE,
                                  .size = sizeof event,
                                  .config = PERF_COUNT_SW_CPU_CLOCK,
                                  .freq = 1,
                                  .sample_freq = frequency_hz};
  return (int)syscall(SYS_perf_event_open, &event, pid, -1, -1, 0);
}

int main(int argc, char** argv) {
  const int pid = (int)number_argument(argc, argv, 1, 0);
  struct bpf_object* object = bpf_object__open(FLOOR_OBJECT);
  must(object != NULL, FLOOR_OBJECT);
  struct bpf_map* options = bpf_object__find_map_by_name(object, ".rodata");
  must(bpf_map__set_initial_value(options, &pid, sizeof pid) == 0, "options");
  must(bpf_object__load(object) == 0, "load");

  for (int index = 2; index < argc; ++index) {
    char* frequency_hz = argv[index];
    const char* name = strsep(&frequency_hz, "=");
    const struct bpf_program* program = bpf_object__find_program_by_name(object, name);
    must(program != NULL, name);
    const struct bpf_link* link =
        frequency_hz == NULL
            ? bpf_program__attach(program)
            : bpf_program__attach_perf_event(program, open_cpu_clock(pid, atol(frequency_hz)));
    must(link != NULL, name);
  }
  fputs("Tracing\n", stderr);
  pause();
}
