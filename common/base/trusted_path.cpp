#include "base/trusted_path.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <vector>

#include "base/error.h"
#include "base/sudo_user.h"
#include "base/text.h"

namespace tracelet {
namespace {

constexpr int kMostLinks = 40;  // as in the kernel

bool is_trusted_owner(uid_t owner) {
  return owner == 0 || owner == geteuid() || owner == sudo_user().value_or(SudoUser()).uid;
}

// The text of such a link as /proc/1/root is not where it leads.
bool is_kernel_link(const Fd& link) {
  struct statfs system {};
  return fstatfs(link.get(), &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

std::string link_text(const Fd& link) {
  std::string text(PATH_MAX, '\0');
  text.resize(std::max<ssize_t>(readlinkat(link.get(), "", text.data(), text.size()), 0));
  return text;
}

// The next name to look up is the last.
void push_names(std::vector<std::string>& names, std::string_view path) {
  const std::vector<std::string_view> parts = split(path, '/');
  names.insert(names.end(), parts.rbegin(), parts.rend());
  if (path.starts_with('/')) names.emplace_back("/");
}

}  // namespace

// Each name is opened once and judged by its descriptor, so nothing can be swapped in between.
Fd open_folder_of(const std::string& path) {
  std::vector<std::string> names;
  push_names(names, path.substr(0, path.size() - base_name(path).size()));
  if (!path.starts_with('/')) names.emplace_back(".");
  Fd folder;
  for (int links = 0; !names.empty();) {
    const std::string name = std::move(names.back());
    names.pop_back();
    const int parent = folder ? folder.get() : AT_FDCWD;
    Fd next(openat(parent, name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
    struct stat status {};
    if (!next || fstat(next.get(), &status) != 0) return {};
    if (!S_ISLNK(status.st_mode)) {
      folder = std::move(next);
    } else if (!is_trusted_owner(status.st_uid)) {
      throw Error(fmt::format("cannot write {}: '{}' is a symbolic link that user {} made", path,
                              name, status.st_uid),
                  "If you mean to write where it leads, give that path.");
    } else if (++links > kMostLinks) {
      errno = ELOOP;
      return {};
    } else if (is_kernel_link(next)) {
      folder = Fd(openat(parent, name.c_str(), O_PATH | O_CLOEXEC));
      if (!folder) return {};
    } else {
      push_names(names, link_text(next));
    }
  }
  return folder;
}

}  // namespace tracelet
