#include "session/tool_metrics.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <utility>

#include "analysis/event_summary.h"

namespace tracelet {
namespace {

using MetricKind = Metric::Kind;
using LabelList = std::vector<std::string>;

// Counters with the same labels. Each gets every label set, so all reach the limit together.
class CounterSet {
 public:
  CounterSet(const LabelList& label_names, std::vector<Metric> counters)
      : counters_(std::move(counters)) {
    for (Metric& counter : counters_) counter.label_names = label_names;
  }

  // An amount for each counter.
  void add(const LabelList& labels, std::initializer_list<uint64_t> amounts) {
    auto counter = counters_.begin();
    for (const uint64_t amount : amounts) (counter++)->series.push_back({labels, amount});
  }

  std::vector<Metric> metrics() && { return std::move(counters_); }

 private:
  std::vector<Metric> counters_;
};

// Processes and threads go by name: their IDs would make new series without end.
LabelList label_names_for(Grouping by) {
  constexpr std::array kNames{"", "comm", "comm", "pidns", "cgroup", "container", "file"};
  if (by == Grouping::none) return {};
  return {kNames.at(static_cast<size_t>(by))};
}

// By the label of a CPU or a thread, or by no label.
std::map<LabelList, CounterValue> values_by_place(const EventCounts& run, size_t event) {
  std::map<LabelList, CounterValue> values;
  if (run.by == CountsBy::nothing) values[{}];
  for (const PlaceCounts& place : run.places) {
    LabelList labels;
    if (run.by == CountsBy::cpu) labels = {std::to_string(place.id)};
    if (run.by == CountsBy::thread) labels = {place.comm};
    values[labels] += place.values[event];
  }
  return values;
}

}  // namespace

std::vector<Metric> syscall_metrics(const SyscallCounts& counts, const SyscallOptions& options) {
  CounterSet calls(
      options.by == Grouping::none ? LabelList{"syscall"} : label_names_for(options.by),
      {{"calls_total", "System calls."},
       {"errors_total", "System calls that failed."},
       {"seconds_total", "Time spent in system calls.", MetricKind::time}});
  const auto add = [&calls](const SyscallRow& row) {
    calls.add({row.name}, {row.count, row.errors, row.total_ns});
  };
  if (counts.lost.count > 0) add(counts.lost);
  std::ranges::for_each(counts.rows, add);
  std::vector<Metric> metrics = std::move(calls).metrics();
  if (!options.times_calls) metrics.pop_back();
  return metrics;
}

std::vector<Metric> run_queue_metrics(const RunQueueCounts& counts,
                                      const RunQueueOptions& options) {
  const LabelList names = label_names_for(options.by);
  Metric waits{"wait_seconds", "Waits of runnable threads for a CPU.", MetricKind::histogram,
               names};
  waits.in_milliseconds = options.in_milliseconds;
  Metric held{"quota_wait_seconds_total", "The part of the waits that a CPU quota caused.",
              MetricKind::time, names};
  const auto add = [&](const LabelList& labels, const QueueWaits& row) {
    waits.series.push_back({.labels = labels, .durations = row.histogram});
    held.series.push_back({labels, row.quota_ns});
  };
  if (options.by == Grouping::none) {
    add({}, counts.all);
  } else if (counts.without_row.histogram.count() > 0) {
    add({std::string(kLostMarker)}, counts.without_row);
  }
  for (const RunQueueRow& row : counts.rows)
    add({options.by == Grouping::pid_namespace ? std::to_string(row.id) : row.name}, row.waits);

  Metric throttled{"throttled_seconds_total",
                   "Throttled time, as the cgroup with the limit has it.",
                   MetricKind::time,
                   {"cgroup"}};
  for (const auto& [cgroup, quota] : counts.limits)
    throttled.series.push_back({{cgroup.path}, quota.throttled_ns});
  return {std::move(waits), std::move(held), std::move(throttled)};
}

std::vector<Metric> cache_metrics(const CacheCounts& counts, Grouping by) {
  CounterSet pages(label_names_for(by),
                   {{"hits_total", "Pages that were found in the page cache."},
                    {"misses_total", "Pages that had to be read from disk."},
                    {"readahead_total", "Pages that were read ahead."},
                    {"dirtied_total", "Pages that were made dirty."},
                    {"evicted_total", "Pages that were removed from the page cache."}});
  const auto add = [&pages](const LabelList& labels, const cache_totals& row) {
    pages.add(labels, {row.hits, row.misses, row.readahead, row.dirtied, row.evicted});
  };
  add(by == Grouping::none ? LabelList() : LabelList{std::string(kLostMarker)}, counts.without_row);
  for (const CacheRow& row : counts.rows) add({row.name}, row.pages);
  return std::move(pages).metrics();
}

std::vector<Metric> disk_metrics(const DiskCounts& counts) {
  CounterSet requests({"comm", "disk", "direction"},
                      {{"requests_total", "Block I/O requests."},
                       {"bytes_total", "Bytes of block I/O."},
                       {"seconds_total", "Time that block I/O requests took.", MetricKind::time},
                       {"untimed_requests_total", "Requests that were not seen to complete."}});
  for (const DiskRow& row : counts.rows) {
    for (const auto& [direction, io] : {std::pair("read", row.reads), {"write", row.writes}}) {
      if (io.requests + io.bytes == 0) continue;
      requests.add({row.comm, row.disk, direction},
                   {io.requests, io.bytes, io.total_ns, io.untimed});
    }
  }
  std::vector<Metric> metrics = std::move(requests).metrics();
  if (counts.latencies) {
    metrics.push_back({.name = "latency_seconds",
                       .help = "Latency of block I/O requests.",
                       .kind = MetricKind::histogram,
                       .series = {{.durations = *counts.latencies}}});
  }
  return metrics;
}

std::vector<Metric> event_metrics(std::span<const EventCounts> runs) {
  LabelList names{"event"};
  if (runs.back().by != CountsBy::nothing)
    names.insert(names.begin(), runs.back().by == CountsBy::cpu ? "cpu" : "comm");
  Metric events{"events_total", "Events, scaled up if they shared a hardware counter.",
                MetricKind::count, names};
  Metric clocks{"clock_seconds_total", "Time on task-clock and cpu-clock.", MetricKind::time,
                names};
  for (const EventCounts& run : runs) {
    std::set<std::string> seen;  // an event may be given twice
    for (size_t at = 0; at < run.events.size(); ++at) {
      const CountedEvent& event = run.events[at];
      if (event.status != CountedEvent::Status::counted || !seen.insert(event.name).second)
        continue;
      Metric& metric = event.is_clock() ? clocks : events;
      for (const auto& [place, value] : values_by_place(run, at)) {
        metric.series.push_back({place, scaled_count(value).value_or(0)});
        metric.series.back().labels.push_back(event.name);
      }
    }
  }
  return {std::move(events), std::move(clocks)};
}

std::vector<Metric> lock_metrics(std::span<const LockTotals> waits) {
  CounterSet locks({"kind", "lock"}, {{"waits_total", "Waits for locks."},
                                      {"seconds_total", "Time lost to locks.", MetricKind::time}});
  for (const LockTotals& lock : waits) {
    // An address differs from process to process, as a PID does.
    const bool is_address = lock.name.starts_with("0x");
    locks.add({std::string(lock_kind_name(lock.kind)), is_address ? "[unnamed]" : lock.name},
              {lock.count, lock.total_ns});
  }
  return std::move(locks).metrics();
}

}  // namespace tracelet
