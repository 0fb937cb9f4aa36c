// plugin_host MS FIRST SECOND [PROGRAM ARGUMENT...]: loads, runs and unloads each library for MS
// milliseconds of CPU time, then becomes the program.
#include <dlfcn.h>

#include "../workload.h"

static long cpu_ms;

__attribute__((always_inline)) static inline void* run_library(const char* path) {
  void* library = dlopen(path, RTLD_NOW);
  must(library != NULL, path);
  void* entry = dlsym(library, "run_plugin");
  ((void (*)(long))entry)(cpu_ms);
  dlclose(library);
  return entry;
}

FRAME static void* use_first(const char* path) { return run_library(path); }
FRAME static void* use_second(const char* path) { return run_library(path); }

int main(int argc, char** argv) {
  must(argc > 3, "arguments");
  cpu_ms = atol(argv[1]);
  ready();
  const void* first = use_first(argv[2]);
  const void* second = use_second(argv[3]);
  truth("\"same_address\": %d", first == second);
  if (argc == 4) return 0;
  must(freopen("/dev/null", "r", stdin) && freopen("/dev/null", "w", stdout), "freopen");
  must(execv(argv[4], argv + 4) == 0, argv[4]);
}
