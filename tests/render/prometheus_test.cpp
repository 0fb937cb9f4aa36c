#include "render/prometheus.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "base/text.h"
#include "bpf/lib/histogram.h"

namespace tracelet {
namespace {

using testing::HasSubstr;

TEST(Prometheus, SumsLabelSetsPastTheLimitAndKeepsTheEarlierOnes) {
  PrometheusTotals totals("x", 0);
  size_t warnings = 0;
  for (int interval = 0; interval < 10; ++interval) {
    Metric calls{.name = "calls_total", .help = "Calls.", .label_names = {"comm"}};
    calls.series = {{{"a\n"}, 1}, {{"a\xff"}, 2}};
    for (int at = 0; at < 100; ++at)
      calls.series.push_back({{fmt::format("{}-{}", interval, at)}, 1});
    warnings += totals.add({.tool = "t", .lost = 3, .metrics = {calls}}, {}).size();
  }
  const std::string text = totals.text();
  size_t series = 0;
  for (const std::string_view line : split(text, '\n'))
    series += line.starts_with("tracelet_t_calls") ? 1 : 0;
  EXPECT_EQ(series, PrometheusTotals::kMostLabelSets + 1);
  EXPECT_EQ(warnings, 1);
  EXPECT_THAT(text, HasSubstr("comm=\"a?\"} 30\n"));
  EXPECT_THAT(text, HasSubstr("comm=\"[other]\"} 501\n"));
  EXPECT_THAT(text, HasSubstr("tracelet_t_lost_events_total{trace=\"x\"} 30\n"));
}

TEST(Prometheus, BucketEdgesAreThoseOfTheKernelsHistogram) {
  for (const auto& [in_milliseconds, edge_ns, edge] :
       {std::tuple(false, 1'024'000U, "0.001024"), {true, 1'000'000U, "0.001"}}) {
    Histogram waits;
    for (const uint64_t wait_ns :
         {uint64_t{edge_ns} - 1, uint64_t{edge_ns}, uint64_t{60'000'000'000}}) {
      const uint64_t bucket = histogram_bucket(wait_ns, in_milliseconds);
      ++waits.buckets[histogram_low_ns(bucket, in_milliseconds)].count;
      waits.total_ns += wait_ns;
    }
    const Metric metric{
        "s", "S.", Metric::Kind::histogram, {}, {{.durations = waits}}, in_milliseconds};
    PrometheusTotals totals("x", 0);
    for (int interval = 0; interval < 2; ++interval)
      totals.add({.tool = "t", .metrics = {metric}}, {});
    EXPECT_THAT(totals.text(), HasSubstr(fmt::format("le=\"{}\"}} 2\n", edge)));
    EXPECT_THAT(totals.text(), HasSubstr("4\ntracelet_t_s_bucket{trace=\"x\",le=\"+Inf\"} 6\n"));
    EXPECT_THAT(totals.text(),
                HasSubstr(fmt::format("_sum{{trace=\"x\"}} 120.00{}\n", 4 * edge_ns - 2)));
  }
}

}  // namespace
}  // namespace tracelet
