// A child process of a test, with its output captured. Every wait has a time limit, past which it
// throws with all that the process has printed.
#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <ostream>
#include <string>
#include <string_view>
#include <vector>

#include "base/handles.h"

namespace tracelet::test {

using Arguments = std::vector<std::string>;
Arguments operator+(Arguments first, const Arguments& second);

struct Outcome {
  int status = 0;  // As a shell gives it: 128 + N for signal N.
  std::string out;
  std::string err;
};
std::ostream& operator<<(std::ostream& stream, const Outcome& outcome);

class Process {
 public:
  // The program is looked up in PATH. It leads a process group, which the destructor kills.
  explicit Process(const Arguments& command);
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  pid_t pid() const { return pid_; }
  std::string pid_text() const { return std::to_string(pid_); }
  // What it has printed so far.
  std::string out() const;
  std::string err() const;

  void send(std::string_view input) const;
  void signal(int number) const;
  bool has_ended() const;

  // Throws if the process ends first. `what` completes "waiting for ...".
  void wait_for(std::string_view what, const std::function<bool()>& condition) const;
  void wait_for_out(std::string_view text) const;
  void wait_for_err(std::string_view text) const;
  // Closes its stdin and waits for its end.
  Outcome finish();

 private:
  std::optional<int> exit_status() const;

  std::string name_;
  Fd input_;
  Fd out_;
  Fd err_;
  pid_t pid_;
};

Outcome run(const Arguments& command);

// For a condition that belongs to no one process.
void wait_until(std::string_view what, const std::function<bool()>& condition);

// The command as user nobody, with only these capabilities: as_nobody(command, {"bpf", "perfmon"}).
Arguments as_nobody(const Arguments& command, const std::vector<std::string>& capabilities = {});

// The command inside a shell script, where it is "$@": in_shell("\"$@\" | head -1", command).
Arguments in_shell(const std::string& script, const Arguments& command);

}  // namespace tracelet::test
