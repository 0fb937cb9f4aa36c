#include "cli/report_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <tuple>
#include <utility>
#include <vector>

#include "base/files.h"
#include "base/messages.h"
#include "base/output_file.h"
#include "base/trusted_path.h"
#include "base/units.h"

namespace tracelet {

ReportFile::ReportFile(const std::string& path, std::string_view extension,
                       const OutputOptions& options)
    : path_(path), folder_(path, 0, path.size() - base_name(path).size()), keep_(options.keep) {
  std::string_view name = base_name(path);
  const bool is_pattern = options.traces && DatedName::is_pattern(name);
  // A single report goes to the very name that was given, where a script will look for it.
  if (is_pattern && (options.interval_ns > 0 || options.keep > 0)) {
    name.remove_suffix(extension.size());
    name_.emplace(name, extension);
  } else if (is_pattern) {
    tell(fmt::format("Note: '{}' is taken as it is. --interval or --keep puts the time in it.",
                     name));
  }
  const std::string first_path = name_ ? folder_ + name_->at(unix_time_ns()) : path_;
  if (name_ && !name_->has_time()) {
    path_ = first_path;
    name_.reset();
  }
  check_writable(first_path);
}

bool ReportFile::begins_file(uint64_t unix_ns) const {
  return !written_ || (name_ && name_->at(unix_ns) != name_->at(written_unix_ns_));
}

void ReportFile::replace(uint64_t unix_ns, std::string_view contents) {
  if (name_) {
    add_to_series(unix_ns, contents);
    if (keep_ > 0) remove_oldest();
  } else {
    written_ = replace_file(path_, contents);
    written_path_ = path_;
  }
}

void ReportFile::append(uint64_t unix_ns, std::string_view contents) {
  if (begins_file(unix_ns)) {
    replace(unix_ns, contents);
  } else {
    append_whole(written_, written_path_, contents);
  }
}

void ReportFile::add_to_series(uint64_t unix_ns, std::string_view contents) {
  // Counting on from the last, since --keep may have freed a lower number.
  uint32_t copy = begins_file(unix_ns) ? 0 : written_copy_;
  std::string path;
  written_ = create_file([&] { return path = folder_ + name_->at(unix_ns, ++copy); }, contents);
  written_path_ = path;
  written_unix_ns_ = unix_ns;
  written_copy_ = copy;
  if (copy > 1 && !std::exchange(told_of_copies_, true)) {
    tell(fmt::format("Note: the name {} was taken, so the report is in {}.", name_->at(unix_ns),
                     written_path_));
  }
}

// Age goes by the time of writing: names need not sort by it, and local time repeats in autumn.
void ReportFile::remove_oldest() const {
  const Fd folder = open_folder_of(written_path_);
  struct stat newest {};
  if (!folder || fstat(written_.get(), &newest) != 0) return;
  std::vector<std::tuple<time_t, long, size_t, std::string>> older;
  for (const std::string& name : list_folder(fmt::format("/proc/self/fd/{}", folder.get()))) {
    struct stat status {};
    const bool is_ours = name_->matches(name) &&
                         fstatat(folder.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0 &&
                         S_ISREG(status.st_mode) && status.st_uid == newest.st_uid;
    if (is_ours && name != base_name(written_path_))
      older.emplace_back(status.st_mtim.tv_sec, status.st_mtim.tv_nsec, name.size(), name);
  }
  std::ranges::sort(older, std::greater());
  for (size_t at = keep_ - 1; at < older.size(); ++at) {
    const auto& name = std::get<std::string>(older[at]);
    if (unlinkat(folder.get(), name.c_str(), 0) != 0 && errno != ENOENT)
      warn(errno_error("--keep cannot remove " + folder_ + name, "").what());
  }
}

}  // namespace tracelet
