#include "unwind/cfi_translation.h"

#include <dwarf.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>

namespace tracelet {
namespace {

using Operations = std::span<const Dwarf_Op>;

struct RegisterOffset {
  uint8_t base;
  int64_t offset;
};

std::optional<RegisterOffset> register_offset(const Dwarf_Op& operation) {
  if (operation.atom == DW_OP_bregx && operation.number < UNWIND_REGISTERS) {
    return {{static_cast<uint8_t>(operation.number), static_cast<int64_t>(operation.number2)}};
  }
  if (operation.atom >= DW_OP_breg0 && operation.atom <= DW_OP_breg15) {
    return {{static_cast<uint8_t>(operation.atom - DW_OP_breg0),
             static_cast<int64_t>(operation.number)}};
  }
  return std::nullopt;
}

// Linkers write "sp + 8 + ((pc & 15) >= N) * 8" for the whole PLT. Returns N.
std::optional<int16_t> plt_threshold(Operations after_sp) {
  if (after_sp.size() != 8) return std::nullopt;
  const uint8_t literal = after_sp[3].atom;
  const std::array<uint8_t, 8> pattern{DW_OP_breg16, DW_OP_lit15, DW_OP_and, literal,
                                       DW_OP_ge,     DW_OP_lit3,  DW_OP_shl, DW_OP_plus};
  if (!std::ranges::equal(after_sp, pattern, {}, &Dwarf_Op::atom)) return std::nullopt;
  return static_cast<int16_t>(literal - DW_OP_lit0);
}

bool translate_cfa(Operations operations, unwind_rule& rule) {
  const auto start = operations.empty() ? std::nullopt : register_offset(operations.front());
  if (!start || !std::in_range<int32_t>(start->offset)) return false;
  rule.cfa_register = start->base;
  rule.cfa_offset = static_cast<int32_t>(start->offset);
  const Operations rest = operations.subspan(1);
  if (rest.empty()) {
    rule.kind = RULE_PLAIN;
    return true;
  }
  if (const auto threshold = plt_threshold(rest)) {
    rule.kind = RULE_PLT;
    rule.cfa_extra = *threshold;
    return true;
  }
  // Functions that realign the stack, and signal frames.
  rule.kind = RULE_INDIRECT;
  if (rest.size() == 2 && rest[1].atom == DW_OP_plus_uconst && rest[1].number <= INT16_MAX) {
    rule.cfa_extra = static_cast<int16_t>(rest[1].number);
  } else if (rest.size() != 1) {
    return false;
  }
  return rest[0].atom == DW_OP_deref;
}

unwind_place translate_place(Operations operations) {
  constexpr unwind_place kUnknown{.how = UNWIND_UNKNOWN};
  if (operations.size() == 1 && operations[0].atom == DW_OP_regx &&
      operations[0].number < UNWIND_REGISTERS) {
    return {.base = static_cast<uint8_t>(operations[0].number), .how = UNWIND_VALUE};
  }
  // libdw starts every other description with the CFA, whether or not the rest uses it.
  if (operations.front().atom == DW_OP_call_frame_cfa) operations = operations.subspan(1);
  const bool is_value = !operations.empty() && operations.back().atom == DW_OP_stack_value;
  if (is_value) operations = operations.first(operations.size() - 1);
  std::optional<RegisterOffset> place = RegisterOffset{UNWIND_CFA, 0};
  if (operations.size() > 1) return kUnknown;
  if (operations.size() == 1) {
    place = operations[0].atom == DW_OP_plus_uconst
                ? RegisterOffset{UNWIND_CFA, static_cast<int64_t>(operations[0].number)}
                : register_offset(operations[0]);
  }
  if (!place || !std::in_range<int16_t>(place->offset)) return kUnknown;
  return {static_cast<int16_t>(place->offset), place->base,
          static_cast<uint8_t>(is_value ? UNWIND_VALUE : UNWIND_SAVED)};
}

// UNWIND_SAME also for a register that the row calls undefined, as libdw's defaults wrongly do rbx.
unwind_place place_of(Dwarf_Frame& row, int number) {
  std::array<Dwarf_Op, 3> storage{};
  Dwarf_Op* operations = nullptr;
  size_t count = 0;
  if (dwarf_frame_register(&row, number, storage.data(), &operations, &count) != 0)
    return {.how = UNWIND_UNKNOWN};
  return count == 0 ? unwind_place{.how = UNWIND_SAME} : translate_place({operations, count});
}

}  // namespace

unwind_rule translate_row(Dwarf_Frame& row) {
  bool is_signal_frame = false;
  const int return_register = dwarf_frame_info(&row, nullptr, nullptr, &is_signal_frame);
  unwind_rule rule{.return_address = place_of(row, return_register),
                   .bp = place_of(row, UNWIND_BP),
                   .bx = place_of(row, UNWIND_BX)};
  // An undefined return address is how _start and a thread's first function say what they are.
  if (rule.return_address.how == UNWIND_SAME) return {.kind = RULE_ROOT};
  Dwarf_Op* operations = nullptr;
  size_t count = 0;
  if (dwarf_frame_cfa(&row, &operations, &count) != 0 ||
      !translate_cfa({operations, count}, rule)) {
    return {.kind = RULE_NO_CFI};
  }
  if (is_signal_frame && rule.kind == RULE_INDIRECT) rule.kind = RULE_SIGNAL;
  return rule;
}

unwind_rule entry_rule() {
  return {.cfa_offset = 8,
          .cfa_register = UNWIND_SP,
          .kind = RULE_PLAIN,
          .return_address = {.offset = -8, .base = UNWIND_CFA, .how = UNWIND_SAVED}};
}

}  // namespace tracelet
