// Adds a duration to a histogram.
#pragma once

#include "bpf/lib/counter.bpf.h"
#include "bpf/lib/histogram.h"

static __always_inline void add_duration(struct duration_histogram* histogram, __u64 duration_ns,
                                         bool in_milliseconds, bool shared) {
  __u64 bucket = histogram_bucket(duration_ns, in_milliseconds);
  barrier_var(bucket);  // keeps the bounds check where the verifier can see it
  if (bucket < HISTOGRAM_BUCKETS) add_to(&histogram->counts[bucket], 1, shared);
  add_to(&histogram->total_ns, duration_ns, shared);
  raise_to(&histogram->max_ns, duration_ns, shared);
}
