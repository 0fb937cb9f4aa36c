#include "collect/profile_collector.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "base/files.h"
#include "base/text.h"
#include "base/units.h"
#include "bpf/profile.h"
#include "collect/stack_collector.h"
#include "collect/unprivileged_sampler.h"
#include "kernel/cpus.h"
#include "kernel/privileges.h"
#include "kernel/perf_event.h"

#include "bpf/profile.skel.h"

namespace tracelet {
namespace {

std::vector<uint32_t> sampled_cpus(const ProfileOptions& options) {
  const std::vector<uint32_t> online = online_cpus();
  for (const uint32_t cpu : options.cpus) {
    if (std::ranges::binary_search(online, cpu)) continue;
    throw Error(fmt::format("CPU {} is not online", cpu),
                "See /sys/devices/system/cpu/online for those that are.");
  }
  return options.cpus.empty() ? online : options.cpus;
}

// Beyond its limit the kernel would skip samples without saying so.
uint64_t timer_period_ns(const ProfileOptions& options) {
  const uint64_t period_ns =
      options.period != 0 ? options.period : kSecondNs / options.frequency_hz;
  const std::string limit = read_file("/proc/sys/kernel/perf_event_max_sample_rate").value_or("");
  const uint64_t most_hz =
      std::min<uint64_t>(parse_integer<uint64_t>(trimmed(limit)).value_or(UINT64_MAX), 100'000);
  if (kSecondNs / period_ns <= most_hz) return period_ns;
  throw Error(
      fmt::format("{} samples a second are more than the kernel allows, {}", kSecondNs / period_ns,
                  most_hz),
      "Lower -F, raise -c (nanoseconds), or raise the sysctl kernel.perf_event_max_sample_rate.");
}

perf_event_attr timer_event(uint64_t period_ns) {
perf_event_attr attributes{};
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = PERF_COUNT_SW_CPU_CLOCK;
  attributes.sample_period = period_ns;
  attributes.disabled = 1;
return attributes;
}

ProfileRecipe timer_recipe() {
  const auto values = [](const stack_row& row, Profile&, SampleKey&) {
    return std::vector<uint64_t>{row.totals.count};
  };
  return {"On-CPU samples", {{"cpu", "samples"}}, values, false};
}

ProfileRecipe switch_recipe() {
  const auto values = [](const stack_row& row, Profile&, SampleKey&) {
    const uint64_t voluntary = row.labels.tag == SWITCH_VOLUNTARY ? row.totals.count : 0;
    return std::vector<uint64_t>{row.totals.count, voluntary, row.totals.count - voluntary};
  };
  return {"Context switches",
          {{"context-switches", "events"}, {"voluntary", "events"}, {"involuntary", "events"}},
          values};
}

}  // namespace

struct ProfileCollector::Parts {
  Parts(Trace& trace, const StackOptions& options) : probe(trace), stacks(probe, options) {}

  Probe<profile_bpf> probe;
  StackCollector stacks;
};

ProfileCollector::ProfileCollector(Trace& trace, const ProfileOptions& options,
                                   const StackOptions& stack_options)
    : options_(options) {
  const bool uses_timer = options.event.is_clock();
  options_.cpus = sampled_cpus(options);
  options_.period = uses_timer ? timer_period_ns(options) : 0;
  if (uses_timer && !missing_bpf_capabilities().empty()) {
    unprivileged_ = std::make_unique<UnprivilegedSampler>(trace, timer_event(options_.period), options_.cpus, stack_options);
    return;
  }
  parts_ = std::make_unique<Parts>(trace, stack_options);
  auto& [probe, stacks] = *parts_;
  profile_config& config = probe->rodata->config;
  config.includes_idle = options.includes_idle;
  if (!options.cpus.empty()) std::ranges::fill(config.skipped_cpus, 0xff);
  for (const uint32_t cpu : options.cpus) config.skipped_cpus[cpu / 8] &= ~(1U << cpu % 8);
  bpf_program__set_autoload(probe->progs.on_sample, uses_timer);
  bpf_program__set_autoload(probe->progs.on_switch, !uses_timer);
  stacks.attach();
  if (uses_timer) start_timers();
}

ProfileCollector::~ProfileCollector() = default;

void ProfileCollector::start_timers() {
  const perf_event_attr attributes = timer_event(options_.period);
  const bpf_program* const program = parts_->probe->progs.on_sample;
  for (const uint32_t cpu : options_.cpus) {
    const Fd timer = open_perf_event(attributes, kEveryTask, static_cast<int>(cpu));
    if (!timer && errno == ENODEV) continue;
    if (!timer) throw perf_event_error("the sampling timer");
    // The link closes the descriptor that it is given.
    parts_->probe.keep(bpf_program__attach_perf_event(program, dup(timer.get())), program);
  }
}

Profile ProfileCollector::snapshot() {
  const bool uses_timer = options_.event.is_clock();
  const ProfileRecipe recipe = uses_timer ? timer_recipe() : switch_recipe();
 Profile profile = parts_ ? parts_->stacks.snapshot(recipe) : unprivileged_->snapshot(recipe);
  profile.info.period_ns = options_.period;
  return profile;
}

}  // namespace tracelet
