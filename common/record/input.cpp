#include "record/input.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/text.h"
#include "base/units.h"
#include "record/limits.h"

namespace tracelet {
namespace {

// Small enough to leave most of the processor's cache to the readers' tables.
constexpr unsigned kBlockBytes = 64 << 10;

}  // namespace

Input::Input(const std::string& path, Progress& progress)
    : name_(path == "-" ? "standard input" : path),
      progress_(progress),
      file_(path == "-" ? gzdopen(dup(STDIN_FILENO), "rb") : gzopen(path.c_str(), "rbe")),
      limit_bytes_(kMaxTextBytes) {
  if (!file_) throw errno_error("cannot open " + name_, "Check the path and its permissions.");
  gzbuffer(file_.get(), kBlockBytes / 4);
  struct stat status {};
  const int failed = path == "-" ? fstat(STDIN_FILENO, &status) : stat(path.c_str(), &status);
  if (failed == 0 && S_ISREG(status.st_mode)) file_bytes_ = status.st_size;
  read_more();
}

bool Input::read_more() {
  const size_t kept = buffer_.size();
  buffer_.resize(kept + kBlockBytes);
  const int size = gzread(file_.get(), &buffer_[kept], kBlockBytes);
  check_stream();
  buffer_.resize(kept + size);
  read_bytes_ += size;
  check_size();
  show_progress();
  return size > 0;
}

void Input::limit_size(uint64_t limit_bytes) {
  limit_bytes_ = limit_bytes;
  check_size();
}

void Input::check_stream() {
  int code = Z_OK;
  gzerror(file_.get(), &code);
  if (code == Z_OK) return;
  if (code == Z_ERRNO) throw errno_error("cannot read " + name_, "Give a recording's file.");
  const char* const fault = code == Z_BUF_ERROR ? "is truncated: its gzip stream ends early"
                                                : "is damaged: its gzip stream does not decode";
  throw Error(name_ + " " + fault, "Copy it again, or record again.");
}

void Input::check_size() {
  if (std::max(read_bytes_, file_bytes_) > limit_bytes_) {
    throw Error(fmt::format("{} is larger than the limit of {}", name_, format_bytes(limit_bytes_)),
                "Split it and give the parts as separate files, or record for less time.");
  }
  const auto compressed_bytes = gzoffset(file_.get());  // negative for a pipe
  if (read_bytes_ > kExpansionFreeBytes && compressed_bytes > 0 &&
      read_bytes_ / compressed_bytes > kMaxExpansion) {
    throw Error(fmt::format("{} expands past the limit of {} times its size", name_, kMaxExpansion),
                "If you trust it, decompress it with gunzip first.");
  }
}

void Input::show_progress() {
  const std::string done = file_bytes_ == 0 ? format_bytes(read_bytes_)
                                            : format_share(gzoffset(file_.get()), file_bytes_);
  progress_.show(fmt::format("Reading {} of {}", done, base_name(name_)));
}

Error too_deep_error(const std::string& place) {
  return {fmt::format("{}: a stack is deeper than the limit of {} frames", place,
                      format_count(kMaxStackDepth)),
          "Remove that stack, or record with a lower depth."};
}

Error too_heavy_error(const std::string& place) {
  return {place + ": the values add up to more than the limit of 2^63",
          "Write them in a larger unit."};
}

}  // namespace tracelet
