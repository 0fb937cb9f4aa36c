// Machine code as text. Capstone is loaded at the first call.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/address.h"

namespace tracelet {

struct Instruction {
  ElfAddress address;
  std::string text;
  std::optional<ElfAddress> target;  // of a direct call or jump
};

// `machine` is an ELF e_machine. Bytes that are no known instruction come out as ".byte".
std::vector<Instruction> disassemble(std::string_view code, ElfAddress start, uint16_t machine);

}  // namespace tracelet
