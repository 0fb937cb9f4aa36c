// Facts about a task, from /proc. A thread's ID serves as well as its process's.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tracelet {

// "/proc/12/maps"
std::string proc_path(uint32_t tid, std::string_view name);

// True of a zombie too.
bool task_exists(uint32_t tid);
bool thread_has_exited(uint32_t tid);

// What follows "NAME:" in the task's status file.
std::optional<std::string> status_field(uint32_t tid, std::string_view name);

std::optional<uint32_t> process_of(uint32_t tid);

// The inode number of one of the task's namespaces, such as "pid" or "mnt".
std::optional<uint64_t> namespace_of(uint32_t tid, std::string_view kind);

// The inode number of the tool's PID namespace, or 0 if that is the initial one.
uint32_t own_pid_namespace();

}  // namespace tracelet
