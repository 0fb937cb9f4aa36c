// Opens perf events and reads their ring buffers.
#pragma once

#include <linux/perf_event.h>

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/handles.h"

namespace tracelet {

inline constexpr int kEveryTask = -1;
inline constexpr int kOwnThread = 0;
inline constexpr int kAnyCpu = -1;

// Empty, with errno set, on failure. ENODEV means that the CPU has gone offline.
Fd open_perf_event(perf_event_attr attributes, int tid, int cpu);

// For the errno that open_perf_event() left. `what` completes "cannot open ...".
Error perf_event_error(const std::string& what, int code = errno);

// 0 if the kernel would open this event on the tool itself, or else the errno.
int refusal_of(const perf_event_attr& attributes);

// For something that needs kernel.perf_event_paranoid to be `most` or less. `what` completes "no
// permission to ...".
Error paranoid_error(const std::string& what, int most);

class PerfRing {
 public:
  // `data_bytes` is a power of two and at least a page.
  PerfRing(Fd event, size_t data_bytes);

  const Fd& event() const { return event_; }

  // Gives `take` each new record's header and what follows it.
  void read(const std::function<void(const perf_event_header&, std::string_view)>& take);

 private:
  Fd event_;
  MappedMemory memory_;
  std::string record_;
};

}  // namespace tracelet
