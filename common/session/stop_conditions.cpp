#include "session/stop_conditions.h"

#include <sys/signalfd.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/units.h"
#include "process/proc_files.h"

namespace tracelet {
namespace {

Fd divert_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  // nohup ignores it, and means the trace to go on.
  struct sigaction hangup {};
  sigaction(SIGHUP, nullptr, &hangup);
  if (hangup.sa_handler != SIG_IGN) sigaddset(&signals, SIGHUP);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return Fd(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
}

}  // namespace

StopConditions::StopConditions(Trace& trace, const ChildProcess* child)
    : trace_(trace), signals_(divert_signals()) {
  trace.on_readable(signals_.get(), [this] { read_signal(); });
  if (child != nullptr)
    trace.on_readable(child->exit_event().get(), [this] { command_exited_ = true; });
  for (const uint32_t pid : trace.target().pids) {
    const int exit_event = process_exits_.emplace_back(process_exit_event(pid)).get();
    if (exit_event < 0) continue;
    ++live_processes_;
    trace.on_readable(exit_event, [this, exit_event] {
      trace_.stop_reading(exit_event);
      --live_processes_;
      next_check_ns_ = 0;
    });
  }
  const Target& target = trace.target();
  if (target.pids.empty() && target.tids.empty() && !target.cgroup) return;
  const bool is_polled = !target.tids.empty() || target.children || target.cgroup;
  const auto check = [this] {
    check_targets();
    return false;
  };
  trace.on_tick(check, is_polled ? Trace::kTickNs : Trace::kSlowTickNs);
}

void StopConditions::read_signal() {
  signalfd_siginfo info{};
  if (read(signals_.get(), &info, sizeof info) != sizeof info) return;
  signal_ = static_cast<int>(info.ssi_signo);
  from_terminal_ = info.ssi_code == SI_KERNEL && signal_ == SIGINT;
}

// Threads, descendants and cgroups have no descriptor to wait on, so they are polled.
void StopConditions::check_targets() {
  constexpr uint64_t kPollNs = 90 * kMillisecondNs;
  if (monotonic_ns() < next_check_ns_) return;
  next_check_ns_ = monotonic_ns() + kPollNs;
  const Target& target = trace_.target();
  if (target.cgroup && target.cgroup->was_removed()) {
    targets_exited_ = true;
    return;
  }
  const bool listed_exited = target.tids.empty()
                                 ? !target.pids.empty() && live_processes_ == 0
                                 : std::ranges::all_of(target.tids, thread_has_exited);
  targets_exited_ = listed_exited && !(target.children && trace_.has_live_target());
}

}  // namespace tracelet
