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

}  // namespace

std::optional<RuleStretch> go_rule_at(const GoTable& table, ElfAddress address) {
  const std::optional<Symbol> function = table.find(address);
  if (!function) return std::nullopt;
  if (std::ranges::count(kGoRoots, function->name) > 0)
    return {{{.kind = RULE_ROOT}, function->range.end}};
  const std::optional<GoTable::StackUse> use = table.stack_use_at(address);
  if (!use || use->size_bytes > INT32_MAX / 2)
    return {{{.kind = RULE_NO_CFI}, function->range.end}};

  unwind_rule rule = entry_rule();
  rule.cfa_offset += static_cast<int32_t>(use->size_bytes);
  if (std::ranges::count(kGoStackSwitches, function->name) > 0) {
    rule.cfa_register = UNWIND_BP;
    rule.cfa_offset = 16;
  }
  if (rule.cfa_offset > 8) rule.bp = {-16, UNWIND_CFA, UNWIND_SAVED};
  return {{rule, std::min(use->end, function->range.end)}};
}

}  // namespace tracelet
