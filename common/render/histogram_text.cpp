#include "render/histogram_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <vector>

#include "base/units.h"

namespace tracelet {
namespace {

// The first holds 0 and 1, the next 2 and 3, then 4 to 7.
std::vector<uint64_t> counts_by_octave(const Histogram& histogram, uint64_t unit_ns) {
  std::vector<uint64_t> counts;
  for (const auto& [low_ns, bucket] : histogram.buckets) {
    const size_t octave = std::bit_width(low_ns / unit_ns / 2);
    counts.resize(octave + 1);
    counts[octave] += bucket.count;
  }
  return counts;
}

}  // namespace

std::string histogram_text(const Histogram& histogram, bool in_milliseconds) {
  constexpr uint64_t kBarWidth = 40;
  const std::vector<uint64_t> counts =
      counts_by_octave(histogram, in_milliseconds ? kMillisecondNs : kMicrosecondNs);
  if (counts.empty()) return "count 0\n";
  std::string text =
      fmt::format("     {:<19} : count     distribution\n", in_milliseconds ? "msecs" : "usecs");
  const uint64_t most = std::ranges::max(counts);
  for (size_t octave = 0; octave < counts.size(); ++octave) {
    const uint64_t low = octave == 0 ? 0 : uint64_t{1} << octave;
    text +=
        fmt::format("{:>10} -> {:<10} : {:<8} |{:<{}}|\n", low, (uint64_t{2} << octave) - 1,
                    counts[octave], std::string(counts[octave] * kBarWidth / most, '*'), kBarWidth);
  }
  return text + fmt::format("count {}, mean {}, p50 {}, p99 {}, max {}, total {}\n",
                            histogram.count(), format_duration(histogram.mean_ns()),
                            format_duration(histogram.percentile_ns(0.5)),
                            format_duration(histogram.percentile_ns(0.99)),
                            format_duration(histogram.max_ns), format_duration(histogram.total_ns));
}

}  // namespace tracelet
