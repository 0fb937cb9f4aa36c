// Lists of CPUs, as the kernel and perf write them: "0-3,8".
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace tracelet {

inline constexpr uint32_t kMaxCpus = 8192;

// Sorted, without repeats. Nothing if the text is malformed or empty.
std::optional<std::vector<uint32_t>> parse_cpu_list(std::string_view text);

std::vector<uint32_t> online_cpus();

}  // namespace tracelet
