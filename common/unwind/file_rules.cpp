#include "unwind/file_rules.h"

#include <algorithm>
#include <cstdlib>

#include "unwind/cfi_translation.h"

namespace tracelet {
namespace {

constexpr unwind_rule kNoCfi{.kind = RULE_NO_CFI};

// Stubs for which the linker wrote no FDE, as lld never does.
std::optional<unwind_rule> stub_rule(const Section& section) {
  if (section.name != ".plt" && section.name != ".iplt" && !section.name.starts_with(".plt."))
    return std::nullopt;
  unwind_rule rule = entry_rule();
  if (section.name == ".plt") {
    rule.kind = RULE_PLT;
    rule.cfa_extra = 11;  // a lazy entry has pushed its number by then
  }
  return rule;
}

}  // namespace

std::optional<FileRules::Stretch> FileRules::described_at(ElfAddress address) {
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
  return Stretch{translate_row(*row), std::max(end, address + 1)};
}

// For an address in the gap between two FDEs.
FileRules::Stretch FileRules::inferred_at(ElfAddress address) {
  if (!tables_->functions) tables_->functions = function_ranges(*file_);
  const std::vector<FunctionRange>& functions = *tables_->functions;
  const auto next = std::ranges::upper_bound(functions, address, {}, &FunctionRange::start);
  const ElfAddress gap_start = next == functions.begin() ? ElfAddress{} : std::prev(next)->end;
  ElfAddress end = next == functions.end() ? ElfAddress{UINT64_MAX} : next->start;

  // glibc ends the FDE of clone() just before the system call, as it would be wrong in the child.
  constexpr uint64_t kCloneTailBytes = 32;
  if (gap_start <= address && end - gap_start <= kCloneTailBytes &&
      file_->bytes(gap_start, 2) == "\x0f\x05") {
    unwind_rule rule = entry_rule();
    rule.kind = RULE_CLONE;
    return {rule, end};
  }
  // The dynamic loader's entry point, and musl's, have no FDE.
  constexpr uint64_t kEntryStubBytes = 96;
  const ElfAddress entry = file_->entry();
  if (gap_start <= entry && entry <= address && address < entry + kEntryStubBytes &&
      entry.value != 0) {
    return {{.kind = RULE_ROOT}, std::min(end, entry + kEntryStubBytes)};
  }
  if (address < entry) end = std::min(end, entry);

  for (const Section& section : file_->sections()) {
    const std::optional<unwind_rule> rule = stub_rule(section);
    if (!rule) continue;
    const FunctionRange stubs{section.address, section.address + section.size_bytes};
    if (stubs.contains(address)) return {*rule, std::min(end, stubs.end)};
    if (address < stubs.start) end = std::min(end, stubs.start);
  }
  return {kNoCfi, end};
}

FileRules::Span FileRules::span_at(FileOffset offset) {
  FileOffset next_code = kEndOfFile;
  for (const Segment& segment : file_->segments()) {
    if (segment.type != PT_LOAD || (segment.flags & PF_X) == 0) continue;
    if (offset < segment.offset) {
      next_code = std::min(next_code, segment.offset);
    } else if (const uint64_t skipped = offset - segment.offset; skipped < segment.size_bytes) {
      const ElfAddress address = segment.address + skipped;
      const std::optional<Stretch> described = described_at(address);
      const Stretch stretch = described ? *described : inferred_at(address);
      return {stretch.rule, offset + std::clamp<uint64_t>(stretch.end - address, 1,
                                                          segment.size_bytes - skipped)};
    }
  }
  return {kNoCfi, next_code};
}

unwind_rule FileRules::rule_at(FileOffset offset) {
  constexpr size_t kMostRemembered = 1 << 16;
  if (remembered_.size() >= kMostRemembered) remembered_.clear();
  const auto [entry, is_new] = remembered_.try_emplace(offset.value);
  if (is_new) entry->second = span_at(offset).rule;
  return entry->second;
}

}  // namespace tracelet
