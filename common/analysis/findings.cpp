#include "analysis/findings.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "analysis/stack_clues.h"
#include "analysis/tally.h"
#include "base/units.h"

namespace tracelet {
namespace {

// The parts of the target's time on a CPU that findings are about.
struct CpuUse {
  uint64_t all_ns = 0;
  uint64_t yield_ns = 0;
  std::map<KernelWork, uint64_t> kernel_ns;
  uint64_t switches = 0;
  uint64_t faults = 0;
};

CpuUse cpu_use(const Books& books) {
  const StackClues clues(books.samples);
  CpuUse use;
  for (const Entry& entry : books.entries) {
    if (entry.doing > IN_YIELD) continue;
    use.all_ns += entry.time_ns;
    if (entry.doing == IN_YIELD) use.yield_ns += entry.time_ns;
    use.kernel_ns[clues.kernel_work(entry.sample.stack)] += entry.time_ns;
  }
  for (const ObservedThread& thread : books.observation.threads) {
    use.switches += thread.switches;
    use.faults += thread.faults;
  }
  return use;
}

uint64_t per_second(uint64_t count, uint64_t time_ns) {
  return time_ns == 0 ? 0 : static_cast<uint64_t>(__uint128_t{count} * kSecondNs / time_ns);
}

void find_storms(const CpuUse& use, uint64_t duration_ns, std::vector<Finding>& findings) {
  constexpr uint64_t kStormPerSecond = 10'000;
  constexpr uint64_t kShortRunNs = 30 * kMicrosecondNs;
  const uint64_t switch_rate = per_second(use.switches, duration_ns);
  if (switch_rate >= kStormPerSecond && use.all_ns / use.switches < kShortRunNs) {
    findings.push_back(
        {"context_switch_storm",
         fmt::format("{} context switches a second, with only {} on a CPU between two.",
                     format_count(switch_rate), format_duration(use.all_ns / use.switches))});
  }
  // Huge pages make few faults, and dear ones.
  const uint64_t fault_ns =
      use.kernel_ns.contains(KernelWork::page_fault) ? use.kernel_ns.at(KernelWork::page_fault) : 0;
  const uint64_t fault_rate = per_second(use.faults, duration_ns);
  if (fault_rate >= 5 * kStormPerSecond || 4 * fault_ns >= use.all_ns) {
    findings.push_back({"page_fault_storm",
                        fmt::format("{} page faults a second take {} of the time on a CPU.",
                                    format_count(fault_rate), format_share(fault_ns, use.all_ns))});
  }
}

void find_waste(CpuUse use, const MachineTime& machine, std::vector<Finding>& findings) {
  const auto tell_share = [&](const char* kind, uint64_t part, uint64_t whole, const char* words) {
    if (part == 0 || 10 * part < whole) return false;
    findings.push_back({kind, fmt::format("{} of {}.", format_share(part, whole), words)});
    return true;
  };
  tell_share("spinning", use.yield_ns, use.all_ns, "the time on a CPU goes to sched_yield loops");
  tell_share("spinning", use.kernel_ns[KernelWork::spin_lock], use.all_ns,
             "the time on a CPU goes to spinning on kernel locks; lockwait names them");
  if (!tell_share("interrupts", use.kernel_ns[KernelWork::interrupt], use.all_ns,
                  "the time on a CPU is taken by interrupts")) {
    tell_share("interrupts", machine.interrupts, machine.busy,
               "this machine's busy time goes to interrupts, hard and soft");
  }
  tell_share("steal", machine.stolen, machine.busy,
             "this machine's busy time is taken by the hypervisor");
}

void find_neighbours(const Books& books, std::vector<Finding>& findings) {
  // A build or a forking server is many processes of one name.
  Tally<std::string> by_name;
  for (const Neighbour& one : books.observation.neighbours) by_name.add(one.comm, one.wait_ns);
  for (const auto& [comm, wait_ns] : by_name.ranked(2)) {
    if (20 * wait_ns < books.observation.duration_ns || 10 * wait_ns < books.ledger.cpu_ns()) break;
    const auto worst = std::ranges::find(books.observation.neighbours, comm, &Neighbour::comm);
    findings.push_back(
        {"noisy_neighbour", fmt::format("{} held a CPU for {} of the target's waiting.",
                                        neighbour_words(*worst), format_duration(wait_ns))});
  }
}

void find_hung_threads(const Books& books, std::vector<Finding>& findings) {
  std::map<Account, std::vector<const Entry*>> hung;
  for (const Entry& entry : books.entries) {
    const bool is_owed = entry.account <= Account::lock || entry.doing == FOR_REPLY ||
                         entry.doing == FOR_SOCKET_ROOM || entry.doing == FOR_PIPE_ROOM;
    if (is_owed && books.is_hung(entry)) hung[entry.account].push_back(&entry);
  }
  for (const auto& [account, entries] : hung) {
    const ThreadName& name = books.name_of(*entries.front());
    findings.push_back(
        {"hung",
         fmt::format(
             "{} (TID {}) has been in one {} wait for {}{}.", name.comm, name.tid,
             account_name(account), format_duration(entries.front()->time_ns),
             entries.size() > 1 ? fmt::format(", as have {} more", entries.size() - 1) : "")});
  }
}

}  // namespace

std::string neighbour_words(const Neighbour& neighbour) {
  return fmt::format("{} (PID {}{})", neighbour.comm, neighbour.pid,
                     neighbour.container.empty() ? "" : ", container " + neighbour.container);
}

std::vector<Finding> find_findings(const Books& books) {
  std::vector<Finding> findings;
  const CpuUse use = cpu_use(books);
  // Shares of next to no CPU time rest on a sample or two.
  if (use.all_ns >= std::max(books.observation.duration_ns / 20, 50 * kMillisecondNs)) {
    find_storms(use, books.observation.duration_ns, findings);
    find_waste(use, books.observation.machine, findings);
  }
  find_neighbours(books, findings);
  find_hung_threads(books, findings);
  return findings;
}

}  // namespace tracelet
