// Files that hold either a whole report or what they held before.
#pragma once

#include <string>
#include <string_view>

#include "base/handles.h"

namespace tracelet {

// Throws unless replace_file() can be expected to work. Leaves nothing behind.
void check_writable(const std::string& path);

// Writes beside the path and renames, so a symbolic link there is replaced, never followed.
// Under sudo the file belongs to the calling user. Returns the file, for append_whole().
Fd replace_file(const std::string& path, std::string_view contents);

// Takes back a partial write before it throws. `path` is for the message.
void append_whole(const Fd& file, const std::string& path, std::string_view contents);

}  // namespace tracelet
