// Clocks, and quantities as people type and read them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tracelet {

inline constexpr uint64_t kMicrosecondNs = 1'000;
inline constexpr uint64_t kMillisecondNs = 1'000'000;
inline constexpr uint64_t kSecondNs = 1'000'000'000;

// The clock of bpf_ktime_get_ns().
uint64_t monotonic_ns();
uint64_t unix_time_ns();
uint64_t thread_cpu_ns();

// "5", "0.5", "500ms", "2m": seconds unless ns, us, ms, s, m or h follows. At most 100 years.
std::optional<uint64_t> parse_duration_ns(std::string_view text);

std::string format_duration(uint64_t duration_ns);  // "1.25 ms"
std::string format_count(uint64_t count);           // "1,250,000"
std::string format_bytes(uint64_t bytes);           // "1.25 MiB"
// "99.9%". Never rounds a part up to 100%.
std::string format_share(uint64_t part, uint64_t whole);
std::string format_rfc3339(uint64_t unix_ns);
// With strftime(3)'s conversions, in the local time zone.
std::string format_local_time(const std::string& pattern, uint64_t unix_ns);

}  // namespace tracelet
