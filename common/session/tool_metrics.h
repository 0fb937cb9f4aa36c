// The counters and histograms of each tool that counts, for .prom. docs/fleets.md lists them.
// Dashboards depend on every name and label here: add, never rename.
#pragma once

#include <span>
#include <vector>

#include "collect/cache_collector.h"
#include "collect/disk_collector.h"
#include "collect/lock_collector.h"
#include "collect/run_queue_collector.h"
#include "collect/syscall_collector.h"
#include "model/event_counts.h"
#include "model/metric.h"

namespace tracelet {

std::vector<Metric> syscall_metrics(const SyscallCounts& counts, const SyscallOptions& options);
std::vector<Metric> run_queue_metrics(const RunQueueCounts& counts, const RunQueueOptions& options);
std::vector<Metric> cache_metrics(const CacheCounts& counts, Grouping by);
std::vector<Metric> disk_metrics(const DiskCounts& counts);
std::vector<Metric> event_metrics(std::span<const EventCounts> runs);
std::vector<Metric> lock_metrics(std::span<const LockTotals> waits);

}  // namespace tracelet
