#include "process/account.h"

#include <grp.h>
#include <unistd.h>

#include <cstdlib>

#include "process/user_database.h"

namespace tracelet {

UserAccount::UserAccount(const SudoUser& user)
    : ids(user), name(std::to_string(user.uid)), groups{user.gid} {
  look_up_user(*this);
}

bool UserAccount::enter() const {
  return setenv("HOME", home.c_str(), 1) == 0 && setenv("USER", name.c_str(), 1) == 0 &&
         setenv("LOGNAME", name.c_str(), 1) == 0 && setgroups(groups.size(), groups.data()) == 0 &&
         setgid(ids.gid) == 0 && setuid(ids.uid) == 0;
}

}  // namespace tracelet
