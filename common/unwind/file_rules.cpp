#include "unwind/file_rules.h"

#include <algorithm>
#include <cstdlib>

#include "base/interner.h"
#include "unwind/arm64_code.h"
#include "unwind/cfi_translation.h"

namespace tracelet {
namespace {

// On arm64 clone() is described as a leaf throughout, which is wrong in the new thread.
RuleStretch with_arm64_clone(const ElfFile& file, ElfAddress address, RuleStretch stretch) {
  constexpr uint64_t kMostReadBytes = 1024;
  // Most such stretches are a function's first or last instruction.
  if (stretch.end - address <= 4 || !Bytewise()(stretch.rule, entry_rule(EM_AARCH64)))
    return stretch;
  stretch.end = std::min(stretch.end, address + kMostReadBytes);
  const ElfAddress start{(address.value & ~uint64_t{3}) - kArm64CloneBytes};
  const auto found = find_arm64_clone(file.bytes(start, stretch.end - start + 4));
  if (!found) return stretch;
  const ElfAddress call = start + *found;
  if (address < call) return {stretch.rule, std::min(stretch.end, call)};
  stretch.rule.kind = RULE_CLONE;
  return {stretch.rule, std::min(stretch.end, call + kArm64CloneBytes)};
}

}  // namespace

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
  return RuleStretch{translate_row(*row, file_->machine()), std::max(end, address + 1)};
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
      RuleStretch stretch = described ? *described : inferred_at(address, segment);
      if (file_->machine() == EM_AARCH64) stretch = with_arm64_clone(*file_, address, stretch);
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
