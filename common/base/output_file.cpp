#include "base/output_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <random>
#include <tuple>

#include "base/error.h"
#include "base/files.h"
#include "base/sudo_user.h"
#include "base/text.h"
#include "base/trusted_path.h"

namespace tracelet {
namespace {

Error write_error(const std::string& path, int code = errno) {
  const bool full = code == ENOSPC || code == EDQUOT || code == EFBIG;
  return errno_error("cannot write " + path,
                     full
                         ? "Free some space, or write to another file system."
                         : "Give -o a file name in a folder that exists and that you may write to.",
                     code);
}

// A new file in the folder of `path`, with a hidden name that is removed unless it has been
// renamed. It gets that name only when it is whole, so that even SIGKILL leaves nothing behind.
class Draft {
 public:
  Draft(const std::string& path, std::string_view contents)
      : name_(fmt::format(".tracelet-{:08x}", std::random_device()())),
        folder_(open_folder_of(path)) {
    if (!folder_) throw write_error(path);
    if (!write_unnamed(contents)) write_named(path, contents);
    // Some file systems have no owners, and the report is worth having there too.
    if (const auto user = sudo_user()) std::ignore = fchown(file_.get(), user->uid, user->gid);
  }
  ~Draft() {
    if (file_) unlinkat(folder_.get(), name_.c_str(), 0);
  }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;

  Fd publish(const std::string& path) {
    const std::string name(base_name(path));
    if (renameat(folder_.get(), name_.c_str(), folder_.get(), name.c_str()) != 0) {
      throw write_error(path);
    }
    return std::move(file_);
  }

  Fd publish_as_new(std::string path, const std::function<std::string()>& next_path) {
    while (!rename_unless_taken(std::string(base_name(path)))) {
      if (errno != EEXIST) throw write_error(path);
      path = next_path();
    }
    return std::move(file_);
  }

  const Fd& file() const { return file_; }

 private:
  bool rename_unless_taken(const std::string& name) const {
    const int folder = folder_.get();
    if (renameat2(folder, name_.c_str(), folder, name.c_str(), RENAME_NOREPLACE) == 0) return true;
    // NFS lacks that flag, but a link never replaces either.
    return errno == EINVAL && linkat(folder, name_.c_str(), folder, name.c_str(), 0) == 0 &&
           unlinkat(folder, name_.c_str(), 0) == 0;
  }

  Fd create(const char* name, int flags) const {
    return Fd(openat(folder_.get(), name, flags | O_WRONLY | O_APPEND | O_CLOEXEC, 0666));
  }

  bool write_unnamed(std::string_view contents) {
    file_ = create(".", O_TMPFILE);
    const bool is_named = file_ && write_all(file_.get(), contents) &&
                          linkat(AT_FDCWD, fmt::format("/proc/self/fd/{}", file_.get()).c_str(),
                                 folder_.get(), name_.c_str(), AT_SYMLINK_FOLLOW) == 0;
    if (!is_named) file_ = {};
    return is_named;
  }

  // NFS and some others have no unnamed files.
  void write_named(const std::string& path, std::string_view contents) {
    file_ = create(name_.c_str(), O_CREAT | O_EXCL);
    if (!file_) throw write_error(path);
    if (write_all(file_.get(), contents)) return;
    const int code = errno;
    unlinkat(folder_.get(), name_.c_str(), 0);
    throw write_error(path, code);
  }

  std::string name_;
  Fd folder_;
  Fd file_;
};

}  // namespace

void check_writable(const std::string& path) {
  struct stat status {};
  if (lstat(path.c_str(), &status) != 0) {
    if (errno != ENOENT) throw write_error(path);
  } else if (!S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode)) {
    throw Error("cannot write " + path + ": it is not a regular file",
                "Give -o the name of a file, or redirect stdout.");
  }
  const Draft trial(path, "");
}

Fd replace_file(const std::string& path, std::string_view contents) {
  return Draft(path, contents).publish(path);
}

Fd create_file(const std::function<std::string()>& next_path, std::string_view contents) {
  const std::string path = next_path();
  return Draft(path, contents).publish_as_new(path, next_path);
}

// The claim is a write lock, which those who may only read the file cannot take.
void check_unclaimed(const std::string& path, const Fd& own) {
  const Fd file = reopen_regular(Fd(open(path.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC)));
  struct flock lock {};
  lock.l_type = F_RDLCK;
  if (!file || fcntl(file.get(), F_OFD_GETLK, &lock) != 0 || lock.l_type == F_UNLCK) return;
  struct stat theirs {};
  struct stat ours {};
  if (fstat(file.get(), &theirs) == 0 && fstat(own.get(), &ours) == 0 &&
      theirs.st_ino == ours.st_ino) {
    return;
  }
  throw Error("cannot write " + path + ": another running tool keeps it current",
              "Give each tool a file of its own.");
}

Fd replace_claimed_file(const std::string& path, std::string_view contents, const Fd& earlier) {
  check_unclaimed(path, earlier);
  Draft draft(path, contents);
  struct flock lock {};
  lock.l_type = F_WRLCK;
  // As with owners, some file systems have no modes or locks.
  fchmod(draft.file().get(), 0644);
  fcntl(draft.file().get(), F_OFD_SETLK, &lock);
  return draft.publish(path);
}

void append_whole(const Fd& file, const std::string& path, std::string_view contents) {
  const off_t size = lseek(file.get(), 0, SEEK_END);
  if (write_all(file.get(), contents)) return;
  const int code = errno;
  std::ignore = ftruncate(file.get(), size);
  throw write_error(path, code);
}

}  // namespace tracelet
