// The user who ran the tool through sudo, on whose behalf it runs commands and writes files.
#pragma once

#include <sys/types.h>

#include <optional>

namespace tracelet {

struct SudoUser {
  uid_t uid = 0;
  gid_t gid = 0;
};

// Nothing unless we are root, and SUDO_UID and SUDO_GID name somebody else.
std::optional<SudoUser> sudo_user();

}  // namespace tracelet
