#include "collect/run_queue_collector.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "base/text.h"
#include "bpf/runqlat.h"
#include "collect/histogram_reader.h"
#include "kernel/bpf_maps.h"

#include "bpf/runqlat.skel.h"

namespace tracelet {
namespace {

constexpr uint32_t kMostRivals = 16384;

runqlat_rows kernel_rows(Grouping grouping) {
  if (is_by_cgroup(grouping)) return ROWS_BY_CGROUP;
  if (grouping == Grouping::process) return ROWS_BY_PROCESS;
  if (grouping == Grouping::thread) return ROWS_BY_THREAD;
  return grouping == Grouping::pid_namespace ? ROWS_BY_PID_NAMESPACE : ROWS_NONE;
}

QueueWaits read_waits(const queue_totals& totals, const RunQueueOptions& options) {
  return {read_histogram(totals.waits, options.in_milliseconds), totals.throttled_ns};
}

}  // namespace

void QueueWaits::merge(const QueueWaits& other) {
  histogram.merge(other.histogram);
  quota_ns += other.quota_ns;
}

RunQueueCollector::RunQueueCollector(Trace& trace, const RunQueueOptions& options)
    : probe_(std::make_unique<Probe<runqlat_bpf>>(trace)), options_(options) {
  Probe<runqlat_bpf>& probe = *probe_;
  probe->rodata->config = {kernel_rows(options.by), options.in_milliseconds};
  bpf_map__set_max_entries(probe->maps.rows, options.by == Grouping::none ? 1 : options.max_rows);
  bpf_map__set_max_entries(probe->maps.rivals, kMostRivals);
  bpf_map__set_max_entries(probe->maps.lines, libbpf_num_possible_cpus());
  if (is_by_cgroup(options.by) || trace.target().cgroup) trace.cgroups().scan();
  probe.attach();
  trace.on_interval_end([&probe] { probe.run_iterator(probe->progs.settle_waits); });
  quotas_.emplace(trace);
  probe.run_iterator(probe->progs.adopt_waits);
  watch_target_cgroups();
}

RunQueueCollector::~RunQueueCollector() = default;

void RunQueueCollector::watch_target_cgroups() {
  std::set<uint64_t> ids;
  take_entries<uint64_t, uint64_t>((*probe_)->maps.cpu_cgroups, [&](uint64_t id, uint64_t) {
    ids.insert(id);
    return true;
  });
  quotas_->add_cgroups(ids);
}

std::vector<RunQueueRow> RunQueueCollector::take_rows() {
  // The name merges a container's cgroups; the other two keep a reused ID apart.
  std::map<std::tuple<std::string, uint64_t, uint64_t>, RunQueueRow> merged;
  const auto add_row = [&](const runqlat_key& key, const runqlat_row& counted) {
    if (!probe_->trace().ended().covers(key.interval)) return false;
    RunQueueRow* row = nullptr;
    if (is_by_cgroup(options_.by)) {
      const std::string name = group_name(probe_->trace().cgroups().name(key.id), options_.by);
      row = &merged[{name, 0, 0}];
      row->name = name;
    } else {
      row = &merged[{"", key.id, key.start_ns}];
      row->name = field_text(counted.comm);
      row->pid = counted.pid;
      row->id = options_.by == Grouping::thread ? counted.tid : counted.pid;
      if (options_.by == Grouping::pid_namespace) row->id = key.id;
    }
    row->waits.merge(read_waits(counted.totals, options_));
    return true;
  };
  take_entries<runqlat_key, runqlat_row>((*probe_)->maps.rows, add_row);
  std::vector<RunQueueRow> rows;
  rows.reserve(merged.size());
  for (auto& [key, row] : merged) rows.push_back(std::move(row));
  std::ranges::stable_sort(rows, std::greater(),
                           [](const RunQueueRow& row) { return row.waits.histogram.total_ns; });
  return rows;
}

std::vector<Rival> RunQueueCollector::take_rivals() {
  std::map<std::pair<uint64_t, uint64_t>, Rival> merged;
  const auto add_rival = [&](const rival_key& key, const rival& counted) {
    if (!probe_->trace().ended().covers(key.interval)) return false;
    Rival& known = merged[{key.kernel_pid, key.start_ns}];
    known = {static_cast<uint32_t>(counted.pid), std::string(field_text(counted.comm)),
             probe_->trace().cgroups().name(counted.cgroup_id).container,
             known.wait_ns + counted.wait_ns};
    return true;
  };
  take_entries<rival_key, rival>((*probe_)->maps.rivals, add_rival);
  std::vector<Rival> rivals;
  rivals.reserve(merged.size());
  for (auto& [key, known] : merged) rivals.push_back(std::move(known));
  std::ranges::stable_sort(rivals, std::greater(), &Rival::wait_ns);
  return rivals;
}

RunQueueCounts RunQueueCollector::snapshot() {
  Probe<runqlat_bpf>& probe = *probe_;
  const uint32_t half = probe.trace().ended().half();
  watch_target_cgroups();
  RunQueueCounts counts{.rows = take_rows(),
                        .unseen = probe.take_losses()[0].events,
                        .unfinished = std::exchange(probe->bss->unfinished_waits, 0),
                        .limits = quotas_->take_limits(),
                        .rivals = take_rivals()};
  take_per_cpu<queue_totals>(probe->maps.ungrouped, half, 1, [&](uint32_t, const auto& totals) {
    counts.all.merge(read_waits(totals, options_));
  });
  if (options_.by != Grouping::none) counts.without_row = counts.all;
  for (const RunQueueRow& row : counts.rows) counts.all.merge(row.waits);
  take_per_cpu<uint64_t>(probe->maps.idle_waits, half, 1,
                         [&](uint32_t, uint64_t idle_ns) { counts.idle_ns += idle_ns; });
  return counts;
}

}  // namespace tracelet
