// Tells of CPUs that come online during a trace. The kernel ends a CPU's own perf events when it
// goes offline, and does not bring them back.
#pragma once

#include <cstdint>
#include <functional>

#include "collect/trace.h"

namespace tracelet {

// By the time of the call the CPU may have gone again, or have come twice.
void on_cpu_online(Trace& trace, std::function<void(uint32_t)> reopen);

// For events that are bound to both a thread and a CPU. They outlast the CPU's absence, but can be
// opened only at the start, since new threads inherit them.
void warn_of_new_cpus(Trace& trace);

// The warning for a CPU whose events have been opened again.
void warn_of_gap(uint32_t cpu);

}  // namespace tracelet
