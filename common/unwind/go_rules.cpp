#include "unwind/go_rules.h"

#include <algorithm>
#include <array>
#include <string_view>

namespace tracelet {
namespace {

// The first function of a goroutine, or of the stack on which the scheduler runs.
constexpr std::array<std::string_view, 6> kGoRoots{"runtime.goexit",    "runtime.mstart",
                                                   "runtime.rt0_go",    "runtime.mcall",
                                                   "runtime.morestack", "runtime.clone"};
// These move to another stack, and only the frame pointer leads back.
constexpr std::array<std::string_view, 4> kGoStackSwitches{
    "runtime.systemstack", "runtime.asmcgocall", "runtime.nanotime1", "runtime.walltime"};

unwind_rule x86_go_rule(int32_t frame_bytes, bool switches_stack) {
  unwind_rule rule = entry_rule(EM_X86_64);
  rule.cfa_offset += frame_bytes;
  if (switches_stack) {
    rule.cfa_register = UNWIND_BP;
    rule.cfa_offset = 16;
  }
  if (rule.cfa_offset > 8) rule.bp = {-16, UNWIND_CFA, UNWIND_SAVED};
  return rule;
}

// The link register is saved at the bottom of a frame, and the frame pointer in the word below it,
// at which it then points.
unwind_rule arm64_go_rule(int32_t frame_bytes, bool switches_stack) {
  unwind_rule rule = entry_rule(EM_AARCH64);
  if (frame_bytes == 0) return rule;
  const uint8_t base = switches_stack ? UNWIND_BP : UNWIND_SP;
  const int16_t bottom = switches_stack ? 8 : 0;
  rule.cfa_register = base;
  rule.cfa_offset = bottom + frame_bytes;
  rule.return_address = {bottom, base, UNWIND_SAVED};
  rule.bp = {static_cast<int16_t>(bottom - 8), base, UNWIND_SAVED};
  return rule;
}

}  // namespace

std::optional<RuleStretch> go_rule_at(const GoTable& table, ElfAddress address, uint16_t machine) {
  const std::optional<Symbol> function = table.find(address);
  if (!function) return std::nullopt;
  if (std::ranges::count(kGoRoots, function->name) > 0)
    return {{{.kind = RULE_ROOT}, function->range.end}};
  const std::optional<GoTable::StackUse> use = table.stack_use_at(address);
  if (!use || use->size_bytes > INT32_MAX / 2)
    return {{{.kind = RULE_NO_CFI}, function->range.end}};

  const auto frame_bytes = static_cast<int32_t>(use->size_bytes);
  const bool switches_stack = std::ranges::count(kGoStackSwitches, function->name) > 0;
  const unwind_rule rule = machine == EM_AARCH64 ? arm64_go_rule(frame_bytes, switches_stack)
                                                 : x86_go_rule(frame_bytes, switches_stack);
  return {{rule, std::min(use->end, function->range.end)}};
}

}  // namespace tracelet
