// The unwind rule for any place in one file: from its .eh_frame, or inferred where that is silent.
#pragma once

#include <elfutils/libdw.h>

#include <memory>
#include <optional>
#include <unordered_map>

#include "bpf/lib/unwind_rule.h"
#include "elf/elf_file.h"
#include "unwind/gap_rules.h"

namespace tracelet {

class FileRules {
 public:
  struct Span {
    unwind_rule rule;
    FileOffset end;  // the rule holds at least up to here, which is past the place asked for
  };
  static constexpr FileOffset kEndOfFile{UINT64_MAX};

  explicit FileRules(std::shared_ptr<const ElfFile> file) : file_(std::move(file)) {}

  // Stepping from span to span, starting at offset 0, gives the file's whole table.
  Span span_at(FileOffset offset);
  // The same rule, remembered.
  unwind_rule rule_at(FileOffset offset);

  // Frees what libdw has cached, which after a whole table is every FDE.
  void trim() {
    tables_.reset();
    gaps_.reset();
  }

 private:
  struct Tables {
    Handle<Elf, elf_end> elf;
    Handle<Dwarf_CFI, dwarf_cfi_end> cfi;
  };

  std::optional<RuleStretch> described_at(ElfAddress address);
  RuleStretch inferred_at(ElfAddress address, const Segment& segment);

  std::shared_ptr<const ElfFile> file_;
  std::optional<Tables> tables_;
  std::optional<GapRules> gaps_;
  std::unordered_map<uint64_t, unwind_rule> remembered_;
};

}  // namespace tracelet
