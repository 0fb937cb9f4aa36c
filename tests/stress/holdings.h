// What a running tool holds, by the kernel's account in /proc.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <set>

namespace tracelet::test {

struct HeldMap {
  int64_t type = 0;
  int64_t value_bytes = 0;
  int64_t entries = 0;        // at most
  int64_t memlock_bytes = 0;  // in use; before Linux 6.4, a fixed estimate
};

struct Holdings {
  explicit Holdings(pid_t pid);

  int64_t map_bytes() const;

  int64_t heap_bytes = 0;  // resident and anonymous
  int64_t perf_ring_bytes = 0;
  int64_t descriptors = 0;
  std::set<uint32_t> program_ids;
  std::map<uint32_t, HeldMap> maps;  // by ID
};

}  // namespace tracelet::test
