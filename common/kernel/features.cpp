#include "kernel/features.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <span>
#include <vector>

#include "base/error.h"
#include "base/handles.h"
#include "base/text.h"
#include "kernel/perf_event.h"

namespace tracelet {
namespace {

constexpr const char* kWithoutVariable = "TRACELET_WITHOUT";
constexpr std::string_view kTracepointPrefix = "tracepoint:";

constexpr bpf_insn kZeroResult{.code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0};
constexpr bpf_insn kExitProgram{.code = BPF_JMP | BPF_EXIT};

Fd load_instructions(bpf_prog_type type, std::span<const bpf_insn> instructions) {
  return Fd(bpf_prog_load(type, nullptr, "Dual BSD/GPL", instructions.data(), instructions.size(),
                          nullptr));
}

template <bpf_func_id Helper>
bool has_helper() {
  return libbpf_probe_bpf_helper(BPF_PROG_TYPE_RAW_TRACEPOINT, Helper, nullptr) == 1;
}

// A sampling program may use a map that grows only where BPF has an allocator of its own. That came
// in Linux 6.1, after all else that the usual programs need.
bool has_map_allocator() {
  const bpf_map_create_opts options{.sz = sizeof options, .map_flags = BPF_F_NO_PREALLOC};
  const Fd map(bpf_map_create(BPF_MAP_TYPE_HASH, nullptr, sizeof(int), sizeof(int), 1, &options));
  const bpf_insn name_map{.code = BPF_LD | BPF_DW,
                          .dst_reg = BPF_REG_1,
                          .src_reg = BPF_PSEUDO_MAP_FD,
                          .imm = map.get()};
  return static_cast<bool>(load_instructions(
      BPF_PROG_TYPE_PERF_EVENT, std::array{name_map, bpf_insn{}, kZeroResult, kExitProgram}));
}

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
       kExitProgram});
  return static_cast<bool>(load_instructions(BPF_PROG_TYPE_RAW_TRACEPOINT, program));
}

struct Feature {
  std::string_view name;
  bool (*is_present)();
};
constexpr std::array kFeatures{
    Feature{"btf", [] { return has_own_btf() && btf_file().empty(); }},
    Feature{"task_storage", has_helper<BPF_FUNC_task_storage_get>},
    Feature{"bpf_task_pt_regs", has_helper<BPF_FUNC_task_pt_regs>},
    Feature{"bpf_loop", has_helper<BPF_FUNC_loop>},
    Feature{"bpf_mem_alloc", has_map_allocator},
};

constexpr std::string_view kInheritThread = "perf_inherit_thread";
constexpr std::string_view kFormatLost = "perf_format_lost";

bool is_withheld(std::string_view feature) {
  const char* const list = std::getenv(kWithoutVariable);
  const std::vector<std::string_view> names = split(list != nullptr ? list : "", ',');
  for (const std::string_view name : names) {
    if (name.starts_with(kTracepointPrefix) || name == kInheritThread || name == kFormatLost ||
        std::ranges::count(kFeatures, name, &Feature::name) > 0) {
      continue;
    }
    std::string known;
    for (const Feature& one : kFeatures) known += fmt::format("{}, ", one.name);
    throw usage_error(fmt::format("{} names no feature '{}'", kWithoutVariable, name),
                      fmt::format("Choose among {}{}, {}, {}NAME.", known, kInheritThread,
                                  kFormatLost, kTracepointPrefix));
  }
  return std::ranges::count(names, feature) > 0;
}

// Any other refusal is for the real event to report.
bool knows_attributes(perf_event_attr attributes) {
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = PERF_COUNT_SW_DUMMY;
  attributes.exclude_kernel = 1;
  return refusal_of(attributes) != EINVAL;
}

std::string& given_btf_path() {
  static std::string path;
  return path;
}

}  // namespace

void use_btf_file(const std::string& path) {
  constexpr const char* kCure =
      "Give --btf this kernel's BTF, uncompressed: a vmlinux with a .BTF section, or the output of "
      "pahole --btf_encode_detached.";
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || access(path.c_str(), R_OK) != 0)
    throw errno_error("cannot read " + path, kCure);
  const libbpf_print_fn_t log = libbpf_set_print(nullptr);
  const Handle<btf, btf__free> types(S_ISREG(status.st_mode) ? btf__parse(path.c_str(), nullptr)
                                                             : nullptr);
  libbpf_set_print(log);
  if (!types) throw Error(path + " holds no BTF, or only a part of it", kCure);
  if (btf__find_by_name_kind(types.get(), "task_struct", BTF_KIND_STRUCT) < 0)
    throw Error("the BTF in " + path + " is not a kernel's", kCure);
  given_btf_path() = path;
}

const std::string& btf_file() { return given_btf_path(); }

bool has_own_btf() { return !is_withheld("btf") && access("/sys/kernel/btf/vmlinux", R_OK) == 0; }

bool has_perf_inherit_thread() {
  static const bool has =
      !is_withheld(kInheritThread) && knows_attributes({.inherit = 1, .inherit_thread = 1});
  return has;
}

void require_perf_inherit_thread() {
  if (has_perf_inherit_thread()) return;
  throw Error(
      "before Linux 5.13 perf events cannot leave out a process's children (inherit_thread)",
      "Add --children, name threads with --tid, or run it as root (sudo).");
}

bool has_perf_format_lost() {
  return !is_withheld(kFormatLost) && knows_attributes({.read_format = PERF_FORMAT_LOST});
}

const std::string& missing_features() {
  static const std::string missing = [] {
    std::string names;
    for (const auto& [name, is_present] : kFeatures) {
      if (is_withheld(name) || !is_present())
        names += fmt::format("{}{}", names.empty() ? "" : ", ", name);
    }
    return names;
  }();
  return missing;
}

bool bpf_reads_counter_times() {
  static const bool reads = loads_call_for_counter_times();
  return reads;
}

// The program reads a twelfth argument, which no tracepoint of ours has. So it is never attached,
// which would patch the kernel's code, and the error tells whether the name was found.
bool has_tracepoint(const std::string& name) {
  constexpr bpf_insn kReadLastArgument{.code = BPF_LDX | BPF_MEM | BPF_DW,
                                       .dst_reg = BPF_REG_0,
                                       .src_reg = BPF_REG_1,
                                       .off = 11 * sizeof(uint64_t)};
  if (is_withheld(std::string(kTracepointPrefix) + name)) return false;
  const Fd program = load_instructions(BPF_PROG_TYPE_RAW_TRACEPOINT,
                                       std::array{kReadLastArgument, kZeroResult, kExitProgram});
  if (!program) return false;
  const Fd link(bpf_raw_tracepoint_open(name.c_str(), program.get()));
  return link || errno != ENOENT;
}

}  // namespace tracelet
