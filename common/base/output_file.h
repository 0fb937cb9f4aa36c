// Files that hold either a whole report or what they held before.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "base/handles.h"

namespace tracelet {

// Throws unless replace_file() can be expected to work. Leaves nothing behind.
void check_writable(const std::string& path);

// Writes beside the path and renames, so a symbolic link there is replaced, never followed.
// Under sudo the file belongs to the calling user. Returns the file, for append_whole().
Fd replace_file(const std::string& path, std::string_view contents);

// The same, but under the first of these paths, all in one folder, that nothing has taken.
Fd create_file(const std::function<std::string()>& next_path, std::string_view contents);

// replace_file() for a file that another user's program polls: all may read it, whatever the umask,
// and it is claimed for as long as the result is open. `earlier` is the last result.
Fd replace_claimed_file(const std::string& path, std::string_view contents, const Fd& earlier);
// Throws if the file is claimed, other than by `own`.
void check_unclaimed(const std::string& path, const Fd& own = {});

// Takes back a partial write before it throws. `path` is for the message.
void append_whole(const Fd& file, const std::string& path, std::string_view contents);

}  // namespace tracelet
