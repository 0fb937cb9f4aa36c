// What the running kernel offers to BPF programs and perf events, found by trying, never from its
// version.
//
// Each probe takes microseconds and reads no BTF. The environment variable TRACELET_WITHOUT names
// features that are to count as missing: see docs/kernels.md.
#pragma once

#include <string>

namespace tracelet {

// The kernel's types are to come from this file, and not from the kernel. Throws if it has none.
void use_btf_file(const std::string& path);
// Empty unless one was given.
const std::string& btf_file();
// Hooks on functions need it, whatever file was given.
bool has_own_btf();

// Whether a perf event can pass to new threads and not to child processes.
bool has_perf_inherit_thread();
// Throws unless it can.
void require_perf_inherit_thread();
// Whether reading a perf event can tell how many of its records were lost.
bool has_perf_format_lost();

// These need the capabilities for BPF.

// What the usual build of the programs lacks here, as "bpf_loop, task_storage"; or nothing.
const std::string& missing_features();
inline bool needs_portable_programs() { return !missing_features().empty(); }

// Whether a program can learn for how long a perf counter was enabled and running. Debian's Linux
// 6.12.122 offers bpf_perf_event_read_value() to no type of program.
bool bpf_reads_counter_times();

bool has_tracepoint(const std::string& name);

}  // namespace tracelet
