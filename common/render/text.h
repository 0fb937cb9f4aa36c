// Tables and stacks as plain text, in the shapes that bcc's users and their scripts know.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "model/call_path.h"
#include "model/profile.h"
#include "model/table.h"

namespace tracelet {

// A heading line and the first `most_rows` rows. A column widens to fit its longest cell.
std::string table_text(const Table& table, size_t most_rows = SIZE_MAX);

// Each stack leaf first, then its thread and weight. The heaviest comes last, next to the prompt.
std::string stack_listing(const Profile& profile, const PathStyle& style);

}  // namespace tracelet
