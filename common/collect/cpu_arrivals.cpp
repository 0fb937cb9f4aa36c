#include "collect/cpu_arrivals.h"

#include <fmt/core.h>
#include <linux/netlink.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <memory>
#include <utility>

#include "base/handles.h"
#include "base/messages.h"
#include "base/text.h"
#include "kernel/cpus.h"

namespace tracelet {
namespace {

// The kernel's news of devices, which any user may hear. Empty in a sandbox that forbids netlink.
Fd open_uevents() {
  Fd uevents(socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_KOBJECT_UEVENT));
  const sockaddr_nl from_kernel{.nl_family = AF_NETLINK, .nl_groups = 1};
  const auto* const address = reinterpret_cast<const sockaddr*>(&from_kernel);
  return bind(uevents.get(), address, sizeof from_kernel) == 0 ? std::move(uevents) : Fd();
}

}  // namespace

void on_cpu_online(Trace& trace, std::function<void(uint32_t)> reopen) {
  const auto uevents = std::make_shared<Fd>(open_uevents());
  trace.on_readable(uevents->get(), [uevents, reopen = std::move(reopen)] {
    constexpr std::string_view kArrival = "online@/devices/system/cpu/cpu";
    std::array<char, 64> start{};
    recv(uevents->get(), start.data(), start.size() - 1, 0);
    const std::string_view subject = start.data();
    if (!subject.starts_with(kArrival)) return;
    if (const auto cpu = parse_integer<uint32_t>(subject.substr(kArrival.size()))) reopen(*cpu);
  });
}

void warn_of_new_cpus(Trace& trace) {
  on_cpu_online(trace, [first = online_cpus()](uint32_t cpu) {
    if (!std::ranges::binary_search(first, cpu))
      warn(fmt::format("CPU {} came online, and is left out. Run the tool again.", cpu));
  });
}

void warn_of_gap(uint32_t cpu) {
  warn(fmt::format("CPU {} came online, and its first moments are missing.", cpu));
}

}  // namespace tracelet
