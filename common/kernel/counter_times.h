// Whether a BPF program can learn for how long a perf counter was enabled and running.
#pragma once

namespace tracelet {

// Debian's Linux 6.12.122 offers bpf_perf_event_read_value() to no type of program.
bool bpf_reads_counter_times();

}  // namespace tracelet
