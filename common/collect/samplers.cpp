#include "collect/samplers.h"

#include <unistd.h>

#include "kernel/perf_event.h"

namespace tracelet {

perf_event_attr sampling_attributes(const Event& event, uint64_t period, uint64_t frequency_hz) {
  perf_event_attr attributes = event.attributes();
  if (event.is_clock()) attributes.config = PERF_COUNT_SW_CPU_CLOCK;
  attributes.freq = period == 0 ? 1 : 0;
  attributes.sample_period = period == 0 ? frequency_hz : period;
  attributes.disabled = 1;
  return attributes;
}

void start_samplers(BpfObject& object, const bpf_program* program,
                    const perf_event_attr& attributes, const std::vector<uint32_t>& cpus,
                    const std::string& what) {
  for (const uint32_t cpu : cpus) {
    const Fd counter = open_perf_event(attributes, kEveryTask, static_cast<int>(cpu));
    if (!counter && errno == ENODEV) continue;
    if (!counter) throw perf_event_error(what);
    // The link closes the descriptor that it is given.
    object.keep(bpf_program__attach_perf_event(program, dup(counter.get())), program);
  }
}

}  // namespace tracelet
