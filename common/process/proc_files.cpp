#include "process/proc_files.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <csignal>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

namespace tracelet {

std::string proc_path(uint32_t tid, std::string_view name) {
  return fmt::format("/proc/{}/{}", tid, name);
}

bool task_exists(uint32_t tid) { return kill(static_cast<pid_t>(tid), 0) == 0 || errno == EPERM; }

bool thread_has_exited(uint32_t tid) {
  return !task_exists(tid) || status_field(tid, "State").value_or("").starts_with('Z');
}

std::optional<std::string> status_field(uint32_t tid, std::string_view name) {
  const std::string status = read_file(proc_path(tid, "status")).value_or("");
  for (const std::string_view line : split(status, '\n')) {
    const size_t colon = line.find(':');
    if (line.substr(0, colon) == name) return std::string(trimmed(line.substr(colon + 1)));
  }
  return std::nullopt;
}

std::optional<uint32_t> process_of(uint32_t tid) {
  return parse_integer<uint32_t>(status_field(tid, "Tgid").value_or(""));
}

std::optional<uint64_t> namespace_of(uint32_t tid, std::string_view kind) {
  struct stat status {};
  if (stat(proc_path(tid, "ns/").append(kind).c_str(), &status) != 0) return std::nullopt;
  return status.st_ino;
}

uint32_t own_pid_namespace() {
  constexpr uint64_t kInitialPidNamespace = 0xeffffffc;  // fixed by the kernel
  struct stat status {};
  if (stat("/proc/self/ns/pid", &status) != 0) {
    throw errno_error("cannot read /proc/self", "Mount it: mount -t proc proc /proc");
  }
  return status.st_ino == kInitialPidNamespace ? 0 : static_cast<uint32_t>(status.st_ino);
}

}  // namespace tracelet
