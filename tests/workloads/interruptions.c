// Watches the clock for MS milliseconds, 20 frames deep, and adds up the time that interrupts take
// from it. That is what a sampling profiler costs its target.
#include "workload.h"

// A shorter gap is the loop itself; a longer one is another thread's turn on the CPU.
enum { kShortestGapNs = 500, kLongestGapNs = 200000 };

FRAME static void watch_clock(long length_ns) {
  long watched_ns = 0;
  long stolen_ns = 0;
  for (long last_ns = clock_ns(CLOCK_MONOTONIC); watched_ns < length_ns;) {
    const long gap_ns = clock_ns(CLOCK_MONOTONIC) - last_ns;
    last_ns += gap_ns;
    if (gap_ns > kLongestGapNs) continue;
    watched_ns += gap_ns;
    if (gap_ns > kShortestGapNs) stolen_ns += gap_ns;
  }
  truth("\"watched_ns\": %ld, \"stolen_ns\": %ld", watched_ns, stolen_ns);
}

FRAME static void descend(int depth, long length_ns) {
  depth > 1 ? descend(depth - 1, length_ns) : watch_clock(length_ns);
}

int main(int argc, char** argv) {
  ready();
  descend(13, number_argument(argc, argv, 1, 200) * 1000000);
}
