// Who a command runs as, where that is not the tool's own user.
#pragma once

#include <string>
#include <vector>

#include "base/sudo_user.h"

namespace tracelet {

struct UserAccount {
  // A user whom the user database does not know has a number for a name, and "/" for a home.
  explicit UserAccount(const SudoUser& user);

  // Makes this process the user's for good, with HOME, USER and LOGNAME. False sets errno.
  [[nodiscard]] bool enter() const;

  SudoUser ids;
  std::string name;
  std::string home = "/";
  std::vector<gid_t> groups;
};

}  // namespace tracelet
