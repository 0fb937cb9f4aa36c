#include "process/cgroup_names.h"

#include <fmt/core.h>

#include <optional>

#include "base/units.h"
#include "process/containers.h"

namespace tracelet {

void CgroupNames::scan() {
  const RuntimeState state;
  walk_cgroups(hierarchy_, [&](const Cgroup& cgroup) {
    // A runtime writes its state after it has made the cgroup, so "no container" may not last.
    CgroupName& name = names_[cgroup.id];
    if (!name.container.empty() && name.container != kHostLabel) return true;
    const std::optional<Container> container = container_holding(cgroup, state);
    name = {cgroup.path, container ? container->label() : std::string(kHostLabel)};
    return true;
  });
}

CgroupName CgroupNames::name(uint64_t id) {
  constexpr uint64_t kPauseAfterVainScanNs = 100 * kMillisecondNs;
  if (!names_.contains(id) && monotonic_ns() >= next_scan_ns_) {
    scan();
    if (!names_.contains(id)) next_scan_ns_ = monotonic_ns() + kPauseAfterVainScanNs;
  }
  if (const auto known = names_.find(id); known != names_.end()) return known->second;
  const std::string number = fmt::format("[cgroup {}]", id);
  return {number, number};
}

}  // namespace tracelet
