#include "collect/cell_reader.h"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>

#include "base/text.h"

namespace tracelet {
namespace {

std::string peer_words(const socket_peer& peer) {
  if (peer.family == AF_UNIX) return std::string(field_text(peer.path));
  std::array<char, INET6_ADDRSTRLEN> host{};
  if (peer.port == 0 || inet_ntop(peer.family, peer.address, host.data(), host.size()) == nullptr)
    return "";
  if (peer.family == AF_INET6) return fmt::format("[{}]:{}", host.data(), ntohs(peer.port));
  return fmt::format("{}:{}", host.data(), ntohs(peer.port));
}

struct Lifetime {
  uint32_t index = 0;
  uint64_t first_ns = UINT64_MAX;
  uint64_t last_ns = 0;
};

// By the kernel's thread ID, then by generation.
using Lifetimes = std::map<std::pair<uint32_t, uint8_t>, Lifetime>;

Lifetimes read_threads(const Cells& cells, std::vector<ObservedThread>& threads) {
  Lifetimes lifetimes;
  for (const auto& [key, cell] : cells) {
    const Lifetime fresh{static_cast<uint32_t>(threads.size())};
    const auto [known, is_new] = lifetimes.try_emplace({key.thread, key.generation}, fresh);
    if (is_new) threads.emplace_back();
    Lifetime& life = known->second;
    ObservedThread& thread = threads[life.index];
    if (cell.last_ns > life.last_ns)
      thread.name = {cell.pid, cell.tid, std::string(field_text(cell.comm))};
    if (thread.name.comm.empty()) thread.name.comm = "[unnamed]";
    life.first_ns = std::min<uint64_t>(life.first_ns, cell.first_ns);
    life.last_ns = std::max<uint64_t>(life.last_ns, cell.last_ns);
    thread.life_ns = life.last_ns - life.first_ns;
    thread.faults += cell.faults;
    if (key.activity == IN_USER_CODE) thread.switches += cell.count;
  }
  return lifetimes;
}

// Of the programs that have had the waker's ID, the last that began before the wait ended.
uint32_t waker_index(const Lifetimes& lifetimes, uint32_t waker, uint64_t woken_ns) {
  const Lifetime* latest = nullptr;
  for (auto at = lifetimes.lower_bound({waker, 0});
       at != lifetimes.end() && at->first.first == waker; ++at) {
    const Lifetime& life = at->second;
    if (life.first_ns <= woken_ns && (latest == nullptr || life.first_ns > latest->first_ns))
      latest = &life;
  }
  return latest == nullptr ? kNoThread : latest->index;
}

}  // namespace

void read_cells(const Cells& cells, Observation& observation) {
  const Lifetimes lifetimes = read_threads(cells, observation.threads);
  for (const auto& [key, cell] : cells) {
    observation.stretches.push_back(
        {.thread = lifetimes.at({key.thread, key.generation}).index,
         .doing = static_cast<activity>(key.activity),
         .ended = static_cast<ending>(key.ending),
         .in_request = key.in_request != 0,
         .time_ns = cell.time_ns,
         .count = static_cast<double>(cell.count),
         .waker_thread = key.ending >= ENDED_BY_TARGET
                             ? waker_index(lifetimes, key.waker, cell.last_ns)
                             : kNoThread,
         .waker = {cell.waker_pid, cell.waker_tid, std::string(field_text(cell.waker_comm))},
         .peer = peer_words(cell.peer)});
  }
}

}  // namespace tracelet
