// Writes folded stacks: "comm;root;...;leaf VALUE", one line a stack.
#pragma once

#include <string>

#include "model/call_path.h"
#include "model/profile.h"

namespace tracelet {

std::string folded_text(const Profile& profile, const PathStyle& style);

// "stack BEFORE AFTER", with a line for each stack of either profile.
std::string folded_difference(const Profile& before, const Profile& after, double before_scale,
                              const PathStyle& style);

}  // namespace tracelet
