// Keeps the static binary from loading the modules of the machine's C library, which may be another
// version or another library, and would crash it.
#include <grp.h>
#include <pwd.h>

#include <cstdio>

#include "base/handles.h"
#include "process/user_database.h"

// The linker sends glibc's own calls of dlopen here. A locale that needs a module is then ASCII.
// NOLINTNEXTLINE(readability-identifier-naming): the linker chooses the name
extern "C" void* __wrap___libc_dlopen_mode(const char* /*name*/, int /*mode*/) { return nullptr; }

namespace tracelet {
namespace {

void add_listed_groups(UserAccount& account) {
  const Handle<FILE, fclose> groups(fopen("/etc/group", "re"));
  while (const group* const entry = groups ? fgetgrent(groups.get()) : nullptr) {
    for (char* const* member = entry->gr_mem; *member != nullptr; ++member) {
      if (account.name == *member && entry->gr_gid != account.ids.gid)
        account.groups.push_back(entry->gr_gid);
    }
  }
}

}  // namespace

// Local users only: a directory such as LDAP is reached through a module.
void look_up_user(UserAccount& account) {
  const Handle<FILE, fclose> users(fopen("/etc/passwd", "re"));
  while (const passwd* const entry = users ? fgetpwent(users.get()) : nullptr) {
    if (entry->pw_uid != account.ids.uid) continue;
    account.name = entry->pw_name;
    account.home = entry->pw_dir;
    add_listed_groups(account);
    return;
  }
}

}  // namespace tracelet
