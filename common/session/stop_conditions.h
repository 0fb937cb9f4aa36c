// Watches for the events that end a trace: a signal, or the exit of the command or the targets.
#pragma once

#include <cstdint>
#include <vector>

#include "base/handles.h"
#include "collect/trace.h"
#include "process/child_process.h"

namespace tracelet {

class StopConditions {
 public:
  // From here on SIGINT, SIGTERM and SIGHUP end the trace and not the process. `child` may be null.
  StopConditions(Trace& trace, const ChildProcess* child);
  StopConditions(const StopConditions&) = delete;
  StopConditions& operator=(const StopConditions&) = delete;

  bool met() const { return signal_ != 0 || command_exited_ || targets_exited_; }
  bool command_exited() const { return command_exited_; }
  int signal() const { return signal_; }
  // The terminal sends its signals to the command as well.
  bool signal_came_from_terminal() const { return from_terminal_; }

 private:
  void read_signal();
  void check_targets();

  Trace& trace_;
  Fd signals_;
  std::vector<Fd> process_exits_;
  size_t live_processes_ = 0;
  uint64_t next_check_ns_ = 0;
  int signal_ = 0;
  bool from_terminal_ = false;
  bool command_exited_ = false;
  bool targets_exited_ = false;
};

}  // namespace tracelet
