#include "unwind/unwinder.h"

#include "bpf/lib/unwind_step.h"

static bool unwind_read(void* memory, __u64 address, __u64* word) {
  const auto value = static_cast<tracelet::StackMemory*>(memory)->word({address});
  *word = value.value_or(0);
  return value.has_value();
}

namespace tracelet {

static_assert(WALK_COPY_EXHAUSTED == static_cast<int>(StackEnd::copy_exhausted));

uint64_t frame_bias(const PlacedCode& code) {
  return (uint64_t{code.module->number} << FRAME_MODULE_SHIFT) + code.offset.value -
         code.start.value;
}

bool Unwinder::has_rules(const CodeModule& module) const {
  return !only_frame_pointers_ && module.file && module.file->is_64_bit();
}

FileRules& Unwinder::rules(const CodeModule& module) {
  return rules_.try_emplace(module.number, module.file).first->second;
}

UserStack Unwinder::walk(const CodeLayout& layout, unwind_cursor cursor, StackMemory& memory) {
  UserStack stack;
  walk_result result = WALK_CONTINUES;
  while (result == WALK_CONTINUES && stack.frames.size() < UNWIND_MAX_DEPTH) {
    const Address pc{cursor.pc};
    const PlacedCode* const code = layout.find(pc);
    if (code == nullptr) {
      // The thread was certainly at its first pc; any later one outside code is a misreading.
      if (stack.frames.empty()) stack.frames.push_back(0);
      result = WALK_NO_CFI;
      break;
    }
    stack.frames.push_back(pc.value + frame_bias(*code));
    stack.stack_pointers.push_back(static_cast<uint32_t>(cursor.registers[UNWIND_SP]));
    const unwind_rule rule = has_rules(*code->module)
                                 ? rules(*code->module).rule_at(code->offset_of(pc))
                                 : unwind_rule{.kind = RULE_NO_CFI};
    result = unwind_step(&memory, &cursor, &rule);
  }
  if (result == WALK_CONTINUES) result = WALK_DEPTH_LIMIT;
  if (result == WALK_UNREADABLE && memory.ran_out()) result = WALK_COPY_EXHAUSTED;
  stack.end = static_cast<StackEnd>(result);
  return stack;
}

UserStack Unwinder::walk_blocked(const CodeLayout& layout, const unwind_cursor& cursor,
                                 StackMemory& memory, uint32_t tid) {
  UserStack copied = walk(layout, cursor, memory);
  const Address stack_pointer{cursor.registers[UNWIND_SP]};
  const bool lacks_memory =
      copied.end == StackEnd::copy_exhausted || copied.end == StackEnd::unreadable_memory;
  if (!lacks_memory || !is_blocked_at(tid, stack_pointer)) return copied;
  memory.extend_with(tid);
  UserStack extended = walk(layout, cursor, memory);
  return is_blocked_at(tid, stack_pointer) ? extended : copied;
}

}  // namespace tracelet
