#include "process/user_database.h"

#include <grp.h>
#include <pwd.h>

namespace tracelet {

void look_up_user(UserAccount& account) {
  const passwd* const entry = getpwuid(account.ids.uid);
  if (entry == nullptr) return;
  account.name = entry->pw_name;
  account.home = entry->pw_dir;
  int count = 1;
  while (getgrouplist(account.name.c_str(), account.ids.gid, account.groups.data(), &count) < 0)
    account.groups.resize(count);
}

}  // namespace tracelet
