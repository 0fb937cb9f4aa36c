#include "render/ledger_report.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <span>

#include "analysis/explanation.h"
#include "analysis/findings.h"
#include "analysis/tally.h"
#include "base/invocation.h"
#include "base/text.h"
#include "base/units.h"
#include "model/call_path.h"
#include "model/quality.h"

namespace tracelet {
namespace {

constexpr size_t kScreenColumns = 100;
constexpr size_t kLedgerBarColumns = 40;
constexpr size_t kGroupBarColumns = 20;
constexpr size_t kMostGroups = 6;
constexpr size_t kMostTopStacks = 4;

// The ledger's bars are the legend of the groups' bars.
char bar_letter(Account account) {
  return std::string_view("UKRTMDLNPCS.?").at(static_cast<size_t>(account));
}

size_t ledger_bar_columns(uint64_t part, uint64_t whole, size_t columns) {
  return whole == 0 ? 0 : (2 * __uint128_t{part} * columns + whole) / (2 * __uint128_t{whole});
}

// Breaks lines between words. Those after the first are indented.
std::string wrapped(const std::string& head, const std::string& untrusted) {
  std::string text = head;
  size_t column = head.size();
  const std::string safe = printable(untrusted);
  for (const std::string_view word : split(safe, ' ')) {
    if (column > head.size() && column + 1 + word.size() > kScreenColumns) {
      text += '\n' + std::string(head.size(), ' ');
      column = head.size();
    }
    text += fmt::format(" {}", word);
    column += 1 + word.size();
  }
  return text + '\n';
}

// Bars are to the scale of the largest account but idle, which would flatten the others.
std::string accounts_text(const Books& books) {
  Ledger busy = books.ledger;
  busy[Account::idle] = 0;
  const uint64_t scale_ns = std::max(busy[busy.ranked().front()], books.observation.duration_ns);
  std::string text =
      fmt::format("{:<10} {:>9} {:>6} {:>7}\n", "ACCOUNT", "TIME", "SHARE", "THREADS");
  for (const Account account : kAccounts) {
    const uint64_t time_ns = books.ledger[account];
    if (time_ns == 0) continue;
    const size_t columns = ledger_bar_columns(time_ns, scale_ns, kLedgerBarColumns);
    std::string bar(std::min(columns, kLedgerBarColumns), bar_letter(account));
    if (columns > kLedgerBarColumns) bar += '>';
    text += fmt::format(
        "{:<10} {:>9} {:>6} {:>7.2f}{}\n", account_name(account), format_duration(time_ns),
        format_share(time_ns, books.ledger.total_ns()),
        static_cast<double>(time_ns) / static_cast<double>(books.observation.duration_ns),
        bar.empty() ? "" : "  " + bar);
  }
  // A thread is observed anew after an exec.
  std::set<uint32_t> threads;
  for (const ObservedThread& thread : books.observation.threads) threads.insert(thread.name.tid);
  return text + fmt::format("{:<10} {:>9} in {} thread{} over {}\n", "total",
                            format_duration(books.ledger.total_ns()), threads.size(),
                            threads.size() == 1 ? "" : "s",
                            format_duration(books.observation.duration_ns));
}

struct ThreadGroup {
  std::string name;
  size_t threads = 0;
  Ledger ledger;

  uint64_t busy_ns() const { return ledger.total_ns() - ledger[Account::idle]; }
};

// Threads often share their program's name, so the parked ones make a group of their own.
std::vector<ThreadGroup> thread_groups(const Books& books) {
  std::map<std::pair<std::string, bool>, ThreadGroup> by_name;
  for (size_t thread = 0; thread < books.by_thread.size(); ++thread) {
    const Ledger& own = books.by_thread[thread];
    const std::string name = books.observation.threads[thread].name.group();
    ThreadGroup& group = by_name[{name, own[Account::idle] > own.total_ns() / 100 * 95}];
    group.name = name;
    ++group.threads;
    group.ledger += own;
  }
  std::vector<ThreadGroup> groups;
  groups.reserve(by_name.size());
  for (auto& [key, group] : by_name) groups.push_back(std::move(group));
  std::ranges::stable_sort(groups, std::greater(), &ThreadGroup::busy_ns);
  return groups;
}

std::string group_line(const ThreadGroup& group) {
  const Ledger& ledger = group.ledger;
  std::string bar;
  uint64_t drawn_ns = 0;
  for (const Account account : kAccounts) {
    drawn_ns += ledger[account];
    bar.resize(ledger_bar_columns(drawn_ns, ledger.total_ns(), kGroupBarColumns),
               bar_letter(account));
  }
  std::string largest;
  const auto ranked = ledger.ranked();
  for (const Account account : std::span(ranked).first(3)) {
    if (100 * ledger[account] < ledger.total_ns()) break;
    largest += fmt::format("{}{} {}", largest.empty() ? "" : ", ", account_name(account),
                           format_share(ledger[account], ledger.total_ns()));
  }
  return fmt::format("{:<15} {:>5}  {}  {}\n", printable(group.name), group.threads, bar, largest);
}

std::string groups_text(std::vector<ThreadGroup> groups) {
  if (groups.size() > kMostGroups) {
    ThreadGroup rest{fmt::format("[{} more]", groups.size() - kMostGroups + 1)};
    for (const ThreadGroup& group : std::span(groups).subspan(kMostGroups - 1)) {
      rest.threads += group.threads;
      rest.ledger += group.ledger;
    }
    groups.resize(kMostGroups - 1);
    groups.push_back(std::move(rest));
  }
  std::string text = fmt::format("\n{:<15} {:>5}\n", "THREAD GROUP", "COUNT");
  for (const ThreadGroup& group : groups) text += group_line(group);
  return text;
}

struct TopStack {
  Account account;
  std::vector<Step> path;
  uint64_t time_ns;
};

// For the verdict's account, and for each other that holds a twentieth of the busy time.
std::vector<TopStack> top_stacks(const Books& books, Account verdict, const Profile& profile,
                                 CallPaths& paths) {
  const uint64_t busy_ns = books.ledger.total_ns() - books.ledger[Account::idle];
  auto accounts = books.ledger.ranked();
  std::ranges::stable_partition(accounts,
                                [verdict](Account account) { return account == verdict; });
  std::vector<TopStack> tops;
  for (const Account account : accounts) {
    const uint64_t time_ns = books.ledger[account];
    const bool is_large = account != Account::idle && 20 * time_ns >= busy_ns &&
                          100 * time_ns >= books.observation.duration_ns;
    if (time_ns == 0 || (account != verdict && !is_large)) continue;
    Tally<std::vector<std::pair<uint32_t, StepKind>>> stacks;
    for (SampleId id = 0; id < profile.sample_count(); ++id) {
      if (profile.string(profile.key(id).account) != account_name(account)) continue;
      std::vector<std::pair<uint32_t, StepKind>> names;
      for (const auto [name, kind] : paths.path(id)) names.emplace_back(name, kind);
      stacks.add(names, profile.weight(id));
    }
    const auto [names, top_ns] = stacks.top();
    TopStack& top = tops.emplace_back(TopStack{account, {}, top_ns});
    for (const auto& [name, kind] : names) top.path.push_back({name, kind});
  }
  return tops;
}

// Every blocked stack ends in these.
bool is_scheduler_frame(std::string_view name) {
  return name.find("schedule") != std::string_view::npos || name.starts_with("context_switch");
}

// The innermost kernel frame that says something, then the innermost user frames.
std::string stack_words(const TopStack& top, const CallPaths& paths) {
  constexpr size_t kMostBytes = 150;
  constexpr size_t kMostNameBytes = 48;
  std::string words;
  for (const Step step : top.path | std::views::reverse) {
    const std::string& name = paths.name(step.name);
    if (step.kind == StepKind::comm) return fmt::format("{}: {}", name, words);
    const bool in_kernel = step.kind == StepKind::kernel;
    if (words.ends_with("...") || (in_kernel && (!words.empty() || is_scheduler_frame(name))))
      continue;
    const std::string_view bare = std::string_view(name).substr(0, name.find('(', 1));
    if (!words.empty()) words += " < ";
    words += words.size() > kMostBytes ? "..." : whole_characters(bare, kMostNameBytes);
    if (in_kernel) words += kKernelSuffix;
  }
  return words;
}

std::string top_stacks_text(const Books& books, std::span<const TopStack> tops,
                            const CallPaths& paths) {
  std::string text = "\nTOP STACKS, innermost frame first\n";
  for (const TopStack& top : tops.first(std::min(tops.size(), kMostTopStacks))) {
    text += wrapped(fmt::format("{:<10} {:>6} ", account_name(top.account),
                                format_share(top.time_ns, books.ledger[top.account])),
                    stack_words(top, paths));
  }
  return text;
}

Object ledger_fields(const Ledger& ledger) {
  Object fields;
  for (const Account account : kAccounts)
    fields.emplace_back(account_name(account), ledger[account]);
  return fields;
}

Metric ledger_metric(const Ledger& ledger) {
  Metric metric{"thread_seconds_total",
                "Wall-clock time of threads, by what it was spent on.",
                Metric::Kind::time,
                {"account"}};
  for (const Account account : kAccounts)
    metric.series.push_back({{std::string(account_name(account))}, ledger[account]});
  return metric;
}

List group_fields(const std::vector<ThreadGroup>& groups) {
  List list;
  for (const auto& [name, threads, ledger] : groups)
    list.emplace_back(
        Object{{"name", name}, {"threads", threads}, {"ledger", ledger_fields(ledger)}});
  return list;
}

List top_stack_fields(const std::vector<TopStack>& tops, const CallPaths& paths) {
  List list;
  for (const auto& [account, path, time_ns] : tops) {
    List frames;
    for (const Step step : std::span(path).subspan(1)) frames.emplace_back(paths.name(step.name));
    list.emplace_back(Object{{"account", account_name(account)},
                             {"comm", paths.name(path.front().name)},
                             {"frames", std::move(frames)},
                             {"value", time_ns}});
  }
  return list;
}

}  // namespace

Report ledger_report(const Observation& observation, const Profile& samples) {
  const Books books(observation, samples);
  const Verdict verdict = find_verdict(books);
  const Explanation words = explain(books, verdict);
  const std::vector<ThreadGroup> groups = thread_groups(books);
  Profile profile = books.wall_clock_profile();
  CallPaths paths(profile, {});
  const std::vector<TopStack> tops = top_stacks(books, verdict.account, profile, paths);

  std::string text = "\n";
  if (!groups.empty())
    text += accounts_text(books) + groups_text(groups) + top_stacks_text(books, tops, paths) + "\n";
  List findings;
  for (const auto& [kind, evidence] : find_findings(books)) {
    text += wrapped("Finding:", fmt::format("{}. {}", kind, evidence));
    findings.emplace_back(Object{{"kind", kind}, {"evidence", evidence}});
  }
  text += wrapped("Verdict:", fmt::format("{}. {}", account_name(verdict.account), words.summary));
  text += fmt::format("Next:    {}:\n         {}\n", words.advice, printable(words.command));

  Object fields{{"verdict", account_name(verdict.account)},
                {"summary", words.summary},
                {"advice", words.advice + ": " + bare_command(words.command)},
                {"next_command", bare_command(words.command)},
                {"findings", std::move(findings)},
                {"ledger", ledger_fields(books.ledger)},
                {"thread_ns", observation.thread_ns()},
                {"groups", group_fields(groups)},
                {"top_stacks", top_stack_fields(tops, paths)},
                {"unseen_wakeups", observation.unseen_wakeups}};
  const uint64_t lost = observation.lost + Quality(profile).lost();
  Report report{.lost = lost,
                .text = std::move(text),
                .fields = std::move(fields),
                .profile = std::move(profile),
                .lists_stacks = false,
                .metrics = {ledger_metric(books.ledger)}};
  if (observation.lost > 0) {
    report.notes.push_back(
        fmt::format("Warning: {} stretches of time stand under [lost] or were not seen. Raise "
                    "--stack-storage-size, or narrow the target.",
                    format_count(observation.lost)));
  }
  if (observation.unseen_wakeups > 0) {
    report.notes.push_back(
        fmt::format("The kernel did not report {} of the wake-ups. The wait for a CPU after each "
                    "counts as blocked, not as run_queue.",
                    format_count(observation.unseen_wakeups)));
  }
  return report;
}

}  // namespace tracelet
