// From the cgroup IDs that BPF programs record to the paths and containers that people know.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "kernel/cgroups.h"

namespace tracelet {

// In place of a container, for a cgroup that is in none.
inline constexpr std::string_view kHostLabel = "[host]";

struct CgroupName {
  std::string path;
  std::string container;  // its label, or kHostLabel
};

// Make it before the trace starts: it then knows the cgroups that are removed during the trace.
class CgroupNames {
 public:
  explicit CgroupNames(Hierarchy hierarchy);

  // Both are "[cgroup ID]" for one that came and went unseen, or lies outside what is mounted.
  CgroupName name(uint64_t id);

 private:
  void scan();

  Hierarchy hierarchy_;
  std::map<uint64_t, CgroupName> names_;
  uint64_t next_scan_ns_ = 0;
};

}  // namespace tracelet
