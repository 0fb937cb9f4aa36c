#include "model/histogram.h"

#include <algorithm>
#include <cmath>

namespace tracelet {

void Histogram::merge(const Histogram& other) {
  for (const auto& [low_ns, bucket] : other.buckets) {
    Bucket& merged = buckets[low_ns];
    merged = {std::max(merged.high_ns, bucket.high_ns), merged.count + bucket.count};
  }
  total_ns += other.total_ns;
  max_ns = std::max(max_ns, other.max_ns);
}

uint64_t Histogram::count() const {
  uint64_t sum = 0;
  for (const auto& [low_ns, bucket] : buckets) sum += bucket.count;
  return sum;
}

uint64_t Histogram::mean_ns() const { return total_ns / std::max<uint64_t>(count(), 1); }

uint64_t Histogram::percentile_ns(double rank) const {
  const uint64_t all = count();
  const auto wanted = static_cast<uint64_t>(std::ceil(rank * static_cast<double>(all)));
  if (wanted >= all) return max_ns;
  uint64_t passed = 0;
  for (const auto& [low_ns, bucket] : buckets) {
    passed += bucket.count;
    if (passed >= wanted) return std::min(low_ns + (bucket.high_ns - low_ns) / 2, max_ns);
  }
  return max_ns;
}

Object Histogram::fields() const {
  List listed;
  for (const auto& [low_ns, bucket] : buckets) {
    listed.emplace_back(
        Object{{"low_ns", low_ns}, {"high_ns", bucket.high_ns}, {"count", bucket.count}});
  }
  return {{"count", count()},
          {"total_ns", total_ns},
          {"mean_ns", mean_ns()},
          {"p50_ns", percentile_ns(0.5)},
          {"p99_ns", percentile_ns(0.99)},
          {"max_ns", max_ns},
          {"buckets", std::move(listed)}};
}

}  // namespace tracelet
