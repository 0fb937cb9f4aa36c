#include "tests/support/cgroups.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <gtest/gtest.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

namespace tracelet::test {
namespace {

std::string unique_cgroup_name() {
  static int made = 0;
  return fmt::format("tracelet-test-{}-{}", getpid(), ++made);
}

void write_control(const std::string& path, const std::string& value) {
  const Fd file(open(path.c_str(), O_WRONLY | O_CLOEXEC));
  if (!file || !write_all(file.get(), value)) throw errno_error("cannot write " + path, "");
}

}  // namespace

std::string cpu_hierarchy() {
  return access("/sys/fs/cgroup/cpu/tasks", F_OK) == 0 ? "/sys/fs/cgroup/cpu" : "/sys/fs/cgroup";
}

ScratchCgroup::ScratchCgroup(const std::string& mount_point)
    : path_("/" + unique_cgroup_name()), directory_(mount_point + path_) {
  if (mkdir(directory_.c_str(), 0755) != 0) throw errno_error("cannot make " + directory_, "");
}

// A cgroup stays busy for a moment after its last process has ended.
ScratchCgroup::~ScratchCgroup() {
  EXPECT_NO_THROW(wait_until("the removal of " + directory_, [this] {
    run({"find", directory_, "-depth", "-type", "d", "-delete"});
    return access(directory_.c_str(), F_OK) != 0;
  }));
}

void ScratchCgroup::adopt(pid_t pid, const std::string& below) const {
  std::string directory = directory_;
  for (const std::string_view name : split(below, '/')) {
    mkdir(directory.append("/").append(name).c_str(), 0755);
  }
  write_control(directory + "/cgroup.procs", std::to_string(pid));
}

void ScratchCgroup::limit(int percent) const {
  const bool is_v1 = access((directory_ + "/tasks").c_str(), F_OK) == 0;
  write_control(directory_ + (is_v1 ? "/cpu.cfs_quota_us" : "/cpu.max"),
                std::to_string(percent * 1000));
}

int64_t ScratchCgroup::throttled_ns() const {
  const std::string counters = read_file(directory_ + "/cpu.stat").value_or("");
  const size_t v1_at = counters.find("throttled_time ");
  const size_t at = v1_at != std::string::npos ? v1_at : counters.find("throttled_usec ");
  return std::stoll(counters.substr(counters.find(' ', at))) * (at == v1_at ? 1 : 1000);
}

CrunBundle::CrunBundle(const Arguments& command, const std::string& path_inside)
    : name_(unique_cgroup_name()) {
  const std::string root = folder_ / "root";
  run({"install", "-D", command.front(), root + path_inside});
  run({"cp", "-L", "--parents", "/lib64/ld-linux-x86-64.so.2", "/lib/x86_64-linux-gnu/libc.so.6",
       root});
  std::string words = '"' + path_inside + '"';
  for (size_t at = 1; at < command.size(); ++at) words += ", \"" + command[at] + '"';
  folder_.write("config.json", fmt::format(R"({{
    "ociVersion": "1.0.0",
    "root": {{"path": "root"}},
    "process": {{"args": [{}], "cwd": "/", "user": {{"uid": 0, "gid": 0}}}},
    "mounts": [{{"destination": "/proc", "type": "proc", "source": "proc"}},
               {{"destination": "/dev", "type": "tmpfs", "source": "tmpfs"}}],
    "linux": {{"cgroupsPath": "/{}", "namespaces": [{{"type": "pid"}}, {{"type": "mount"}}]}}}})",
                                           words, name_));
}

CrunBundle::~CrunBundle() { EXPECT_NO_THROW(run({"crun", "delete", "--force", name_})); }

Arguments CrunBundle::command() const {
  return {"crun", "run", "--bundle", folder_.path(), "--pid-file", folder_ / "pid", name_};
}

std::string CrunBundle::pid_text() const {
  wait_until("crun's PID file", [this] { return read_file(folder_ / "pid").has_value(); });
  return read_file(folder_ / "pid").value_or("");
}

}  // namespace tracelet::test
