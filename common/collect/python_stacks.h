// The user-space half of bpf/lib/python_stack.bpf.h: puts Python frames among a stack's native
// ones.
#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "bpf/lib/python.h"
#include "collect/stack_store.h"
#include "unwind/python_runtimes.h"

namespace tracelet {

class PythonStacks {
 public:
  PythonStacks(const CodeModules& modules, bool is_enabled)
      : modules_(modules), is_enabled_(is_enabled) {}

  // Gives the kernel the table of layouts.
  void configure(stack_config& config) const;
  // The number of the layout for a process with this code, or PYTHON_NONE.
  uint32_t layout_for(const CodeLayout& process);

  // A RECORD_PYTHON_FRAMES or RECORD_PYTHON_CODE.
  void read(const record_header& header, std::string_view record);
  // With a copy the kernel has guessed at the layout. Drops its frames unless it was right.
  void check_guess(uint64_t id, const CodeLayout& process);
  // Adds the frames that came with this ID, or a mark if the stack should have had some.
  void complete(uint64_t id, RawStack& stack);

  // Says what could not be read.
  void add_notes(Profile& profile);
  // Drops the code that has not been used since the last call but one.
  void forget_unused();
  void forget_module(uint16_t number) { runtimes_.forget_module(number); }

 private:
  struct Pending {
    uint32_t layout = PYTHON_NONE;
    std::vector<uint32_t> stack_pointers;
    std::vector<python_frame> frames;
  };
  struct KnownCode {
    std::shared_ptr<PythonCode> code = std::make_shared<PythonCode>();
    uint64_t last_used = 0;
  };

  const std::shared_ptr<PythonCode>& code_of(uint64_t id);
  void mark_unread(RawStack& stack);

  const CodeModules& modules_;
  bool is_enabled_;
  PythonRuntimes runtimes_;
  std::unordered_map<uint64_t, Pending> pending_;
  std::unordered_map<uint64_t, KnownCode> codes_;
  std::set<std::string> unknown_versions_;
  uint64_t age_ = 0;
};

}  // namespace tracelet
