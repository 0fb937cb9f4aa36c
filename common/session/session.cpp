#include "session/session.h"

#include <fmt/core.h>
#include <sys/utsname.h>

#include <algorithm>
#include <csignal>

#include "base/messages.h"
#include "base/units.h"
#include "kernel/bpf_object.h"
#include "kernel/privileges.h"

namespace tracelet {
namespace {

std::optional<UserAccount> command_account(const SessionOptions& options) {
  const std::optional<SudoUser> user = sudo_user();
  if (!user || options.as_root || options.target.command.empty()) return std::nullopt;
  return UserAccount(*user);
}

std::unique_ptr<ChildProcess> hold_command(const SessionOptions& options,
                                           const std::optional<UserAccount>& account) {
  check_target(options.target);
  if (options.target.command.empty()) return nullptr;
  const ChildOptions child{.stdout_to_stderr = options.output.stdout_is_parsed(),
                           .off_terminal = options.takes_terminal,
                           .account = account};
  return std::make_unique<ChildProcess>(options.target.command, child);
}

SessionOptions with_output_interval(SessionOptions options) {
  options.output.interval_ns = options.interval_ns;
  return options;
}

std::string host_name() {
  utsname system{};
  uname(&system);
  return system.nodename;
}

std::string ending_words(const SessionOptions& options) {
  if (options.duration_ns > 0) return " for " + format_duration(options.duration_ns) + ".";
  if (options.target.traces_command()) return " until it exits.";
  if (!options.target.command.empty())
    return " until '" + options.target.command.front() + "' exits.";
  return "... Hit Ctrl-C to end.";
}

void tell_target_notes(const SessionOptions& options, const Trace& trace,
                       const std::optional<UserAccount>& account) {
  const Target& target = options.target;
  if (target.traces_command() && base_name(target.command.front()) == "sleep") {
    tell(
        "Note: this traces 'sleep' itself. To trace the whole system for N seconds, use --duration "
        "N.");
  }
  if (account) {
    tell(fmt::format("Note: '{}' runs as {}, who ran sudo. To run it as root, add --as-root.",
                     target.command.front(), account->name));
  }
  if (!target.comm.empty() && !trace.has_live_target()) {
    tell("Note: no process named '" + target.comm + "' is running yet.");
  }
}

}  // namespace

Session::Session(const SessionOptions& options)
    : options_(with_output_interval(options)),
      outputs_(options_.output, options.kind),
      account_(command_account(options)),
      child_(hold_command(options, account_)),
      trace_(options.target, child_ ? child_->pid() : 0) {
  set_bpf_log(options.verbose);
  raise_open_file_limit();
}

void Session::start(const std::string& subject) {
  if (options_.announces) tell_target_notes(options_, trace_, account_);
  stop_ = std::make_unique<StopConditions>(trace_, child_.get());
  trace_.start();
  if (options_.duration_ns > 0) deadline_ns_ = trace_.start_ns() + options_.duration_ns;
  if (options_.announces) {
    tell(fmt::format("Tracing {} of {}{}", subject, options_.target.description(),
                     ending_words(options_)));
  }
  if (child_) child_->release();
}

// Reports keep to multiples of the interval, and skip those that have already passed.
uint64_t Session::next_report_ns() const {
  const uint64_t interval_ns = options_.interval_ns;
  if (interval_ns == 0) return UINT64_MAX;
  const uint64_t elapsed_ns = monotonic_ns() - trace_.start_ns();
  return trace_.start_ns() + (elapsed_ns / interval_ns + 1) * interval_ns;
}

bool Session::wait_until(uint64_t time_ns) {
  const uint64_t until_ns = std::min(time_ns, deadline_ns_);
  // At least once, so that a signal is seen even when reports take longer than the interval.
  do {
    trace_.serve(until_ns);
  } while (!stop_->met() && monotonic_ns() < until_ns);
  return !stop_->met() && time_ns < deadline_ns_ && monotonic_ns() < deadline_ns_;
}

Report Session::close_interval(bool is_last, const std::function<Report()>& make) {
  trace_.end_interval(is_last);
  Report report = make();
  report.tool = options_.tool;
  report.start_unix_ns = trace_.ended().start_unix_ns;
  report.duration_ns = trace_.ended().duration_ns();
  if (report.profile) {
    report.profile->set_host(host_name());
    report.profile->info.tool = report.tool;
    report.profile->info.start_unix_ns = report.start_unix_ns;
    report.profile->info.duration_ns = report.duration_ns;
  }
  return report;
}

void Session::report(const std::string& subject, const std::function<Report()>& make) {
  start(subject);
  for (uint64_t number = 1;; ++number) {
    const bool is_last = !wait_until(next_report_ns()) || number == options_.most_reports;
    if (!outputs_.write(close_interval(is_last, make)) || is_last) break;
  }
  outputs_.check_all_written();
}

int Session::exit_status() {
  if (!child_ || !stop_) return 0;
  if (stop_->command_exited()) return child_->wait();
  const int signal = stop_->signal();
  if (!stop_->signal_came_from_terminal()) child_->signal(signal != 0 ? signal : SIGTERM);
  const int status = child_->wait();
  // A command that had to be stopped because the trace was over has not failed.
  return signal != 0 ? status : 0;
}

}  // namespace tracelet
