// Reads folded stacks: "root;caller;leaf VALUE", one line a stack.
#pragma once

#include "model/profile.h"
#include "record/lines.h"

namespace tracelet {

// Malformed lines are skipped, and listed in the profile's notes.
Profile read_folded(Lines& lines);

}  // namespace tracelet
