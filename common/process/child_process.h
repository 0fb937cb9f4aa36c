// The user's command: forked at once, so that its PID is known, and held until all is attached.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/handles.h"
#include "process/account.h"

namespace tracelet {

struct ChildOptions {
  bool stdout_to_stderr = false;
  bool off_terminal = false;  // /dev/null takes the terminal's place in its standard streams
  std::optional<UserAccount> account;  // in place of the tool's own
};

class ChildProcess {
 public:
  // Throws, with status 127 or 126, if the command is not found or cannot be run. If the tool dies
  // before release(), the child exits without running it.
  ChildProcess(const std::vector<std::string>& command, const ChildOptions& options);
  ~ChildProcess();
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;

  uint32_t pid() const { return pid_; }
  // Readable once the child has exited.
  const Fd& exit_event() const { return exit_event_; }

  void release();
  void signal(int number) const;
  // The status as a shell gives it. A child that has not exited within a few seconds is killed.
  // Throws if the command turned out not to be runnable.
  int wait();

 private:
  int reap();

  std::string name_;
  pid_t pid_ = 0;
  Fd exit_event_;
  Fd channel_;  // carries the go-ahead one way, and a failed exec's errno the other
  std::optional<int> status_;
};

// Readable once every thread of the process has exited; empty if there is no such process.
Fd process_exit_event(uint32_t pid);

}  // namespace tracelet
