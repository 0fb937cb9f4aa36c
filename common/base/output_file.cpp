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
#include "base/text.h"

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

// A hidden new file in the folder of `path`, removed unless it has been renamed.
class Draft {
 public:
  explicit Draft(const std::string& path)
      : path_(fmt::format("{}.tracelet-{:08x}",
                          path.substr(0, path.size() - base_name(path).size()),
                          std::random_device()())),
        file_(open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0666)) {
    if (!file_) throw write_error(path);
  }
  ~Draft() {
    if (file_) unlink(path_.c_str());
  }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;

  Fd publish(const std::string& path, std::string_view contents) {
    if (!write_all(file_.get(), contents) || rename(path_.c_str(), path.c_str()) != 0) {
      throw write_error(path);
    }
    return std::move(file_);
  }

 private:
  std::string path_;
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
  const Draft trial(path);
}

Fd replace_file(const std::string& path, std::string_view contents) {
  return Draft(path).publish(path, contents);
}

void append_whole(const Fd& file, const std::string& path, std::string_view contents) {
  const off_t size = lseek(file.get(), 0, SEEK_END);
  if (write_all(file.get(), contents)) return;
  const int code = errno;
  std::ignore = ftruncate(file.get(), size);
  throw write_error(path, code);
}

}  // namespace tracelet
