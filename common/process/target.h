// What the user asked to trace.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tracelet {

// Selectors intersect; with none, the target is the whole system but for the tool itself. IDs are
// those of the tool's PID namespace.
struct Target {
  std::vector<uint32_t> pids;
  std::vector<uint32_t> tids;
  std::string comm;
  bool children = false;
  // Traced if there is no selector; otherwise it only times the trace.
  std::vector<std::string> command;

  bool has_selector() const { return !pids.empty() || !tids.empty() || !comm.empty(); }
  bool traces_command() const { return !command.empty() && !has_selector(); }
  bool is_whole_system() const { return command.empty() && !has_selector(); }

  // "PID 12 and its descendants"
  std::string description() const;
};

// Throws if an ID names nothing, or if the selectors can match nothing.
void check_target(const Target& target);

}  // namespace tracelet
