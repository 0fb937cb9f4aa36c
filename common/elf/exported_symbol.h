// Looks up one name among a file's exports, in a few small reads whatever the file's size.
#pragma once

#include <optional>
#include <string_view>

#include "elf/elf_file.h"

namespace tracelet {

// Nothing unless the file is 64-bit, has a GNU hash table, and defines the symbol itself.
std::optional<Elf64_Sym> exported_symbol(const ElfFile& file, std::string_view name);

}  // namespace tracelet
