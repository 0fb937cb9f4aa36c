#include "process/account.h"

#include <grp.h>
#include <pwd.h>
#include <unistd.h>

#include <cstdlib>

namespace tracelet {

UserAccount::UserAccount(const SudoUser& user)
    : ids(user), name(std::to_string(user.uid)), groups{user.gid} {
  const passwd* const entry = getpwuid(user.uid);
  if (entry == nullptr) return;
  name = entry->pw_name;
  home = entry->pw_dir;
  int count = 1;
  while (getgrouplist(name.c_str(), user.gid, groups.data(), &count) < 0) groups.resize(count);
}

bool UserAccount::enter() const {
  return setenv("HOME", home.c_str(), 1) == 0 && setenv("USER", name.c_str(), 1) == 0 &&
         setenv("LOGNAME", name.c_str(), 1) == 0 && setgroups(groups.size(), groups.data()) == 0 &&
         setgid(ids.gid) == 0 && setuid(ids.uid) == 0;
}

}  // namespace tracelet
