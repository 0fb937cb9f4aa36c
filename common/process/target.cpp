#include "process/target.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "process/proc_files.h"

namespace tracelet {
namespace {

std::string id_list(const std::string& kind, const std::vector<uint32_t>& ids) {
  if (ids.size() > 8) return fmt::format("{} {}s", ids.size(), kind);
  std::string list;
  for (const uint32_t id : ids) list += (list.empty() ? "" : ",") + std::to_string(id);
  return fmt::format("{}{} {}", kind, ids.size() > 1 ? "s" : "", list);
}

void check_process(uint32_t pid) {
  if (!task_exists(pid)) {
    throw Error(fmt::format("no process has PID {}", pid),
                "Check the PID with ps, or select by name with --comm.");
  }
  if (const uint32_t owner = process_of(pid).value_or(pid); owner != pid) {
    throw Error(fmt::format("{} is a thread of process {}, not a process", pid, owner),
                fmt::format("Use -p {} for the process, or --tid {} for the thread.", owner, pid));
  }
}

void check_thread(uint32_t tid, const std::vector<uint32_t>& pids) {
  if (!task_exists(tid)) {
    throw Error(fmt::format("no thread has TID {}", tid), "Check the TID with ps -eL.");
  }
  const auto owner = process_of(tid);
  if (owner && !pids.empty() && std::ranges::find(pids, *owner) == pids.end()) {
    throw Error(fmt::format("thread {} belongs to process {}, which -p leaves out", tid, *owner),
                "Selectors intersect: drop -p, or give a thread of that process.");
  }
}

}  // namespace

std::string Target::description() const {
  if (traces_command()) return "'" + command.front() + "'";
  if (is_whole_system()) return "the whole system";
  std::string text = !tids.empty()   ? id_list("TID", tids)
                     : !pids.empty() ? id_list("PID", pids)
                                     : "processes";
  if (!comm.empty()) text += " named '" + comm + "'";
  return children ? text + " and descendants" : text;
}

void check_target(const Target& target) {
  if (target.children && target.is_whole_system()) {
    throw usage_error("--children has no processes to start from", "Add -p, --tid or --comm.");
  }
  std::ranges::for_each(target.pids, check_process);
  for (const uint32_t tid : target.tids) check_thread(tid, target.pids);
}

}  // namespace tracelet
