// What this process may do, and why the kernel would refuse to trace for it.
#pragma once

#include <optional>
#include <string>

#include "base/error.h"

namespace tracelet {

// A CAP_* number from <linux/capability.h>.
bool has_capability(int capability);

// Those that tracing with BPF takes and this process lacks, in words; empty if it has them.
std::string missing_bpf_capabilities();
// Likewise, those that reading another user's process and its deleted files takes.
std::string missing_process_capabilities();

// The first thing that keeps this process from loading tracing programs, with its cure.
std::optional<Error> bpf_obstacle();

// Each traced file stays open, and each CPU has its perf events.
void raise_open_file_limit();

}  // namespace tracelet
