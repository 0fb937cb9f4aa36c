// The user-space walk. It needs nothing from the kernel walk, whose tables it supplies.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "bpf/lib/unwind_rule.h"
#include "model/profile.h"
#include "process/process_table.h"
#include "unwind/file_rules.h"
#include "unwind/stack_memory.h"

namespace tracelet {

struct UserStack {
  std::vector<uint64_t> frames;  // leaf first, as bpf/lib/unwind_rule.h packs them
  StackEnd end = StackEnd::root;
  std::vector<uint32_t> stack_pointers;  // low halves, by which Python frames find their places
};

// Added to a pc in this code, gives its frame.
uint64_t frame_bias(const PlacedCode& code);

class Unwinder {
 public:
  explicit Unwinder(bool only_frame_pointers) : only_frame_pointers_(only_frame_pointers) {}

  UserStack walk(const CodeLayout& layout, unwind_cursor cursor, StackMemory& memory);
  // Where the copy is too short, reads on in the thread itself if it is still blocked there.
  UserStack walk_blocked(const CodeLayout& layout, const unwind_cursor& cursor, StackMemory& memory,
                         uint32_t tid);

  // Whether rules() has anything to say of the module; if not, its frame pointers are followed.
  bool has_rules(const CodeModule& module) const;
  FileRules& rules(const CodeModule& module);
  void forget_module(uint16_t number) { rules_.erase(number); }

 private:
  bool only_frame_pointers_;
  std::map<uint16_t, FileRules> rules_;
};

}  // namespace tracelet
