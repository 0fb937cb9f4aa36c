// Names one process's generated code, and knows what its runtime needs in order to offer names.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "symbols/jit_process.h"
#include "symbols/perf_map.h"

namespace tracelet {

inline constexpr std::string_view kNodeCure =
    "Start Node.js with --perf-basic-prof --interpreted-frames-native-stack.";

class JitNames {
 public:
  explicit JitNames(JitProcess process);

  // Reads the map as it is now.
  std::map<Address, JitFunction> find(std::set<Address> addresses);

  // True for a runtime that could write a map and has not.
  bool lacks_map_flag() const { return runtime_ != Runtime::other && !map_.file; }
  // Why the last find() left addresses unnamed, and the cure.
  std::string advice_on_names() const;
  // Empty unless the runtime lacks a flag without which its stacks cannot be trusted.
  std::string advice_on_stacks() const;

 private:
  enum class Runtime : uint8_t { other, node, java };

  std::string who() const;

  JitProcess process_;
  Runtime runtime_ = Runtime::other;
  bool lacks_frame_pointers_ = false;
  PerfMapFile map_;
  bool was_cut_ = false;
};

}  // namespace tracelet
