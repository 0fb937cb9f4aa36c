// Has FUNCTIONS functions, numbered_0 and on, and calls them all for MS milliseconds of CPU time.
#include "../workload.h"

#define QUOTED(text) #text
#define SPELLED(number) QUOTED(number)

enum { function_count = FUNCTIONS, function_bytes = 16 };

// The assembler writes them in a moment, where a compiler would take minutes.
__asm__(
    ".pushsection .text\n"
    ".macro numbered\n"
    "  .type numbered_\\@, @function\n"
    "  numbered_\\@: .cfi_startproc\n"
    "  mov $200, %ecx; 1: dec %ecx; jnz 1b; ret\n"
    "  .cfi_endproc; .size numbered_\\@, . - numbered_\\@; .balign 16\n"
    ".endm\n"
    ".balign 16; .rept " SPELLED(FUNCTIONS) "; numbered; .endr\n"
    ".popsection");
void numbered_0(void);

int main(int argc, char** argv) {
  ready();
  const long end_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) + (argc > 1 ? atol(argv[1]) : 0) * 1000000;
  while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns) {
    for (long number = 0; number < function_count; ++number)
      ((void (*)(void))((unsigned long)numbered_0 + number * function_bytes))();
  }
  truth("\"functions\": %d", function_count);
}
