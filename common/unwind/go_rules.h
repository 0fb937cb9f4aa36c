// Unwind rules for Go code, from the frame sizes that its runtime keeps.
#pragma once

#include <optional>

#include "elf/go_table.h"
#include "unwind/cfi_translation.h"

namespace tracelet {

// Frame pointers alone would skip the caller of every leaf function, which in Go has no frame.
std::optional<RuleStretch> go_rule_at(const GoTable& table, ElfAddress address, uint16_t machine);

}  // namespace tracelet
