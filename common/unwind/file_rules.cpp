#include "unwind/file_rules.h"

#include <algorithm>
#include <cstdlib>

#include "unwind/cfi_translation.h"

namespace tracelet {

std::optional<RuleStretch> FileRules::described_at(ElfAddress address) {
  if (!tables_) {
    Tables& tables = tables_.emplace();
    tables.elf = file_->new_handle();
    tables.cfi.reset(dwarf_getcfi_elf(tables.elf.get()));
  }
  Dwarf_Frame* found = nullptr;
  if (dwarf_cfi_addrframe(tables_->cfi.get(), address.value, &found) != 0) return std::nullopt;
  const Handle<Dwarf_Frame, free> row(found);
  ElfAddress end;
  dwarf_frame_info(row.get(), nullptr, &end.value, nullptr);
  return RuleStretch{translate_row(*row), std::max(end, address + 1)};
}

RuleStretch FileRules::inferred_at(ElfAddress address, const Segment& segment) {
  if (!gaps_) gaps_.emplace(file_);
  return gaps_->at(address, {segment.address, segment.address + segment.size_bytes});
}

FileRules::Span FileRules::span_at(FileOffset offset) {
  FileOffset next_code = kEndOfFile;
  for (const Segment& segment : file_->segments()) {
    if (segment.type != PT_LOAD || (segment.flags & PF_X) == 0) continue;
    if (offset < segment.offset) {
      next_code = std::min(next_code, segment.offset);
    } else if (const uint64_t skipped = offset - segment.offset; skipped < segment.size_bytes) {
      const ElfAddress address = segment.address + skipped;
      const std::optional<RuleStretch> described = described_at(address);
      const RuleStretch stretch = described ? *described : inferred_at(address, segment);
      // A hostile segment's size must not wrap the offset around.
      const uint64_t most_bytes = std::min(segment.size_bytes - skipped, kEndOfFile - offset);
      return {stretch.rule, offset + std::clamp<uint64_t>(stretch.end - address, 1, most_bytes)};
    }
  }
  return {{.kind = RULE_NO_CFI}, next_code};
}

unwind_rule FileRules::rule_at(FileOffset offset) {
  constexpr size_t kMostRemembered = 1 << 16;
  if (remembered_.size() >= kMostRemembered) remembered_.clear();
  const auto [entry, is_new] = remembered_.try_emplace(offset.value);
  if (is_new) entry->second = span_at(offset).rule;
  return entry->second;
}

}  // namespace tracelet
