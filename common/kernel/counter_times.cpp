#include "kernel/counter_times.h"

#include <bpf/bpf.h>

#include <array>

#include "base/handles.h"

namespace tracelet {
namespace {

// libbpf's own probe goes by the verifier's wording, which has changed. So a real call is loaded.
bool loads_call_for_counter_times() {
  const Fd counters(
      bpf_map_create(BPF_MAP_TYPE_PERF_EVENT_ARRAY, nullptr, sizeof(int), sizeof(int), 1, nullptr));
  constexpr int kValueBytes = sizeof(bpf_perf_event_value);
  constexpr __u8 kSetToConstant = BPF_ALU64 | BPF_MOV | BPF_K;
  const auto program = std::to_array<bpf_insn>(
      {{BPF_LD | BPF_DW, BPF_REG_1, BPF_PSEUDO_MAP_FD, 0, counters.get()},
       {},  // the upper half of that load
       {.code = kSetToConstant, .dst_reg = BPF_REG_2, .imm = 0},
       {.code = BPF_ALU64 | BPF_MOV | BPF_X, .dst_reg = BPF_REG_3, .src_reg = BPF_REG_10},
       {.code = BPF_ALU64 | BPF_SUB | BPF_K, .dst_reg = BPF_REG_3, .imm = kValueBytes},
       {.code = kSetToConstant, .dst_reg = BPF_REG_4, .imm = kValueBytes},
       {.code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_perf_event_read_value},
       {.code = BPF_JMP | BPF_EXIT}});
  return static_cast<bool>(Fd(bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, nullptr, "Dual BSD/GPL",
                                            program.data(), program.size(), nullptr)));
}

}  // namespace

bool bpf_reads_counter_times() {
  static const bool reads = loads_call_for_counter_times();
  return reads;
}

}  // namespace tracelet
