// Times a loop for the benchmark. Other work on the machine only ever adds time, so the fastest of
// many short laps gives the steadiest figure.
#pragma once

#include "workload.h"

struct laps {
  long elapsed_ns;
  long undisturbed_ns;  // Had all of the loop run at the pace of its fastest lap.
};

// Calls `run` with shares of `turns` that add up to it.
static inline struct laps time_laps(long turns, void (*run)(long)) {
  const long lap_turns = turns / 50 + 1;
  const long start_ns = clock_ns(CLOCK_MONOTONIC);
  long lap_start_ns = start_ns;
  long fastest_ns = 0;
  for (long lap = 0; lap < turns / lap_turns; ++lap) {
    run(lap_turns);
    const long lap_ns = clock_ns(CLOCK_MONOTONIC) - lap_start_ns;
    lap_start_ns += lap_ns;
    if (lap == 0 || lap_ns < fastest_ns) fastest_ns = lap_ns;
  }
  run(turns % lap_turns);
  return (struct laps){clock_ns(CLOCK_MONOTONIC) - start_ns, fastest_ns * turns / lap_turns};
}
