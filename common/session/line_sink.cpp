#include "session/line_sink.h"

#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <climits>
#include <utility>

#include "cli/outputs.h"

namespace tracelet {
namespace {

// A pipe that polls as writable takes this much at once, and never mixes it with another writer's.
std::string_view atomic_lines(std::string_view text) {
  text = text.substr(0, PIPE_BUF);
  const size_t last_end = text.rfind('\n');
  return last_end == std::string_view::npos ? text : text.substr(0, last_end + 1);
}

}  // namespace

LineSink::LineSink(const std::string& path, const OutputOptions& options)
    : is_json_(path.empty() ? options.json : path.ends_with(".json")) {
  struct stat status {};
  if (path.empty()) {
    may_block_ = fstat(STDOUT_FILENO, &status) == 0 && !S_ISREG(status.st_mode);
  } else {
    file_.emplace(path, is_json_ ? ".json" : ".txt", options);
  }
}

bool LineSink::begin_interval(uint64_t unix_ns) {
  const bool is_first = std::exchange(interval_unix_ns_, unix_ns) == 0;
  if (!file_) return is_first;
  if (!file_->begins_file(unix_ns)) return false;
  file_->replace(unix_ns, "");
  return true;
}

bool LineSink::flush(int patience_ms) {
  std::string_view rest = pending_;
  if (file_ && !rest.empty()) file_->append(interval_unix_ns_, std::exchange(rest, {}));
  pollfd output{.fd = STDOUT_FILENO, .events = POLLOUT};
  while (!rest.empty() && has_reader_ && poll(&output, 1, patience_ms) != 0) {
    const std::string_view lines = may_block_ ? atomic_lines(rest) : rest;
    has_reader_ = write_stdout(lines);
    rest.remove_prefix(lines.size());
  }
  pending_.erase(0, has_reader_ ? pending_.size() - rest.size() : pending_.size());
  return pending_.empty();
}

}  // namespace tracelet
