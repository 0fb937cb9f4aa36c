// Passes known places in its code, using MS milliseconds of CPU time at each: landmarks [MS]
// The truth gives each place's line, and the file offset of its call according to /proc/self/maps.
#include "../workload.h"

static long cpu_ms;
static char places[1024];

static unsigned long file_offset_of(unsigned long address) {
  FILE* maps = fopen("/proc/self/maps", "r");
  unsigned long start = 0;
  unsigned long end = 0;
  unsigned long offset = 0;
  while (address >= end)
    must(fscanf(maps, "%lx-%lx %*s %lx%*[^\n]", &start, &end, &offset) == 3, "maps");
  fclose(maps);
  return address - start + offset;
}

extern "C" FRAME __attribute__((used)) void mark(const char* place, int line) {
  static int length;
  const auto call = reinterpret_cast<unsigned long>(__builtin_return_address(0)) - 1;
  length += sprintf(places + length, "\"%s\": {\"offset\": %lu, \"line\": %d}, ", place,
                    file_offset_of(call), line);
  spin_ms(cpu_ms);
}

namespace shop {
__attribute__((always_inline)) inline void add_tax() { mark("inlined", __LINE__); }
template <typename Price>
__attribute__((always_inline)) inline void add_up() {
  add_tax();
}
FRAME void check_out() { add_up<unsigned long>(); }
}  // namespace shop

extern "C" {
FRAME void exported_function() { mark("exported", __LINE__); }
FRAME static void private_function() {
  mark("private", __LINE__);
  mark("private_again", __LINE__);
}

// After the routine without a size comes one whose symbol stripping removes.
void unsized_routine(const char* place, int line);
void private_routine(const char* place, int line);
__asm__(
    ".pushsection .text\n"
    ".globl unsized_routine\n"
    "unsized_routine: push %rax; call mark; pop %rax; ret\n"
    ".globl private_routine; .hidden private_routine\n"
    "private_routine: push %rax; call mark; pop %rax; ret\n"
    ".popsection");

[[noreturn]] FRAME static void finish() {
  const auto after_call = reinterpret_cast<unsigned long>(__builtin_return_address(0));
  spin_ms(cpu_ms);
  truth("%s\"last_call\": {\"offset\": %lu}", places, file_offset_of(after_call - 1));
  exit(0);
}
[[noreturn]] FRAME static void ends_in_a_call() { finish(); }
}

int main(int argc, char** argv) {
  cpu_ms = argc > 1 ? atol(argv[1]) : 0;
  ready();
  shop::check_out();
  exported_function();
  private_function();
  unsized_routine("unsized", 0);
  private_routine("after_unsized", 0);
  ends_in_a_call();
}
