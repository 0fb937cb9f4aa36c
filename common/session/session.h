// The life of a trace: start the command, announce, wait, report, and end.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "cli/outputs.h"
#include "collect/trace.h"
#include "model/report.h"
#include "process/child_process.h"
#include "session/stop_conditions.h"

namespace tracelet {

struct SessionOptions {
  std::string tool;
  ReportKind kind = ReportKind::counters;
  Target target;
  uint64_t duration_ns = 0;   // 0 for no limit
  uint64_t interval_ns = 0;   // 0 for one report
  uint64_t most_reports = 0;  // 0 for no limit
  OutputOptions output;
  bool verbose = false;
  bool announces = true;        // false for the repeats of a trace
  bool as_root = false;         // under sudo, the command too
  bool takes_terminal = false;  // to draw on it and read keys
};

class Session {
 public:
  // Refuses a bad target, output or command before anything is traced.
  explicit Session(const SessionOptions& options);

  const SessionOptions& options() const { return options_; }
  Trace& trace() { return trace_; }

  // Traces to the end, and writes what `make` returns after each interval. `subject` completes
  // "Tracing ... of PID 12". Collectors must have attached.
  void report(const std::string& subject, const std::function<Report()>& make);

  // The steps of report(), for a tool that streams or draws.
  void start(const std::string& subject);
  // When the current interval is to end, on the monotonic clock.
  uint64_t next_report_ns() const;
  // Serves the collectors until this monotonic time; false if the trace ends first.
  bool wait_until(uint64_t time_ns);
  // Ends an interval and returns the report of it, with the fields that all tools share.
  Report close_interval(bool is_last, const std::function<Report()>& make);
  Outputs& outputs() { return outputs_; }

  bool was_interrupted() const { return stop_ && stop_->signal() != 0; }
  // Ends the command if it is still running.
  int exit_status();

 private:
  SessionOptions options_;
  Outputs outputs_;
  std::optional<UserAccount> account_;  // the command's, if it is not ours
  std::unique_ptr<ChildProcess> child_;
  Trace trace_;
  std::unique_ptr<StopConditions> stop_;
  uint64_t deadline_ns_ = UINT64_MAX;
};

}  // namespace tracelet
