// Containers, known by their cgroups.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kernel/cgroups.h"
#include "process/runtime_state.h"

namespace tracelet {

struct Container {
  std::string id;
  std::vector<std::string> names;
  Cgroup cgroup;

  // Its name, or else its ID as the runtimes shorten it.
  std::string label() const;
};

// The ID in the last part of a cgroup's path, if a runtime named it for a container; else "".
std::string_view container_id_in(std::string_view cgroup_name);

// The innermost container that is this cgroup or lies above it.
std::optional<Container> container_holding(const Cgroup& cgroup, const RuntimeState& state);

// By name, by a prefix of its ID, or as "pid:N". Throws unless there is exactly one.
Container find_container(const std::string& wanted, const std::vector<Hierarchy>& hierarchies,
                         const RuntimeState& state);

}  // namespace tracelet
