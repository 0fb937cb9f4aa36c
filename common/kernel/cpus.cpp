#include "kernel/cpus.h"

#include <set>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

namespace tracelet {

std::optional<std::vector<uint32_t>> parse_cpu_list(std::string_view text) {
  std::set<uint32_t> cpus;
  for (const std::string_view range : split(trimmed(text), ',')) {
    const size_t dash = range.find('-');
    const auto first = parse_integer<uint32_t>(range.substr(0, dash));
    const auto last =
        dash == std::string_view::npos ? first : parse_integer<uint32_t>(range.substr(dash + 1));
    if (!first || !last || *first > *last || *last >= kMaxCpus) return std::nullopt;
    for (uint32_t cpu = *first; cpu <= *last; ++cpu) cpus.insert(cpu);
  }
  if (cpus.empty()) return std::nullopt;
  return std::vector(cpus.begin(), cpus.end());
}

std::vector<uint32_t> online_cpus() {
  const auto cpus = parse_cpu_list(read_file("/sys/devices/system/cpu/online").value_or(""));
  if (!cpus)
    throw Error("cannot read the list of CPUs in /sys", "Mount it: mount -t sysfs sysfs /sys");
  return *cpus;
}

}  // namespace tracelet
