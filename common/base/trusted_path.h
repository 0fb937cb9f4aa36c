// Finds a folder without following a symbolic link that another user has put in the way.
#pragma once

#include <string>

#include "base/handles.h"

namespace tracelet {

// An O_PATH descriptor of the folder that holds `path`; empty, with errno set, if there is none.
// Throws at a link that belongs to anyone but root, this process's user or the one who ran sudo,
// that anyone else could have moved there, or that lies beyond /proc/PID/root or its like.
Fd open_folder_of(const std::string& path);

}  // namespace tracelet
