// Uses the CPU under a thread name and function names that break careless parsers and pages.
#include <sys/prctl.h>

#include "workload.h"

FRAME void hostile() __asm__("\"semi;colon <b>&amp ]]></script>\x1b[31m\xff\"");
void hostile() { spin_ms(200); }

template <typename First, typename Second>
struct Pair {
  FRAME void operator()() const { hostile(); }
};

namespace {
FRAME void hidden() { Pair<unsigned long, const char*>()(); }
}  // namespace

int main() {
  prctl(PR_SET_NAME, "a;b c\n<&\x1b[2J\xff");
  ready();
  hidden();
  truth("\"cpu_ns\": %ld", clock_ns(CLOCK_PROCESS_CPUTIME_ID));
}
