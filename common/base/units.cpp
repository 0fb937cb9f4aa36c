#include "base/units.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <ctime>
#include <span>

namespace tracelet {
namespace {

struct Scale {
  std::string_view suffix;
  uint64_t size;
};

constexpr std::array<Scale, 4> kTimeScales{
    {{"ns", 1}, {"us", kMicrosecondNs}, {"ms", kMillisecondNs}, {"s", kSecondNs}}};
constexpr std::array<Scale, 3> kTypedTimeScales{
    {{"", kSecondNs}, {"m", 60 * kSecondNs}, {"h", 3600 * kSecondNs}}};
constexpr std::array<Scale, 4> kByteScales{
    {{"B", 1}, {"KiB", 1U << 10}, {"MiB", 1U << 20}, {"GiB", 1U << 30}}};

uint64_t read_clock_ns(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return now.tv_sec * kSecondNs + now.tv_nsec;
}

// Three significant digits, in the largest unit that the amount reaches.
std::string format_scaled(uint64_t amount, std::span<const Scale> scales) {
  Scale chosen = scales.front();
  for (const Scale& scale : scales) {
    if (amount >= scale.size) chosen = scale;
  }
  const double value = static_cast<double>(amount) / static_cast<double>(chosen.size);
  const int decimals = chosen.size == 1 || value >= 100 ? 0 : value >= 10 ? 1 : 2;
  return fmt::format("{:.{}f} {}", value, decimals, chosen.suffix);
}

std::string format_time(const std::string& pattern, const tm& parts) {
  std::string text(4096, '\0');
  text.resize(strftime(text.data(), text.size(), pattern.c_str(), &parts));
  return text;
}

}  // namespace

uint64_t monotonic_ns() { return read_clock_ns(CLOCK_MONOTONIC); }

uint64_t unix_time_ns() { return read_clock_ns(CLOCK_REALTIME); }

uint64_t thread_cpu_ns() { return read_clock_ns(CLOCK_THREAD_CPUTIME_ID); }

std::optional<uint64_t> parse_duration_ns(std::string_view text) {
  constexpr double kLongestNs = 100 * 365.25 * 24 * 3600 * 1e9;
  double amount = 0;
  const char* const text_end = text.data() + text.size();
  const auto [end, error] =
      std::from_chars(text.data(), text_end, amount, std::chars_format::fixed);
  if (error != std::errc() || text.starts_with('-')) return std::nullopt;
  for (const auto scales : {std::span<const Scale>(kTimeScales), {kTypedTimeScales}}) {
    const auto scale = std::ranges::find(scales, std::string_view(end, text_end), &Scale::suffix);
    if (scale == scales.end()) continue;
    const double duration_ns = amount * static_cast<double>(scale->size);
    if (duration_ns <= kLongestNs) return std::llround(duration_ns);
  }
  return std::nullopt;
}

std::string format_duration(uint64_t duration_ns) {
  return format_scaled(duration_ns, kTimeScales);
}

std::string format_bytes(uint64_t bytes) { return format_scaled(bytes, kByteScales); }

std::string format_count(uint64_t count) {
  std::string digits = std::to_string(count);
  for (size_t at = digits.size(); at > 3; at -= 3) digits.insert(at - 3, 1, ',');
  return digits;
}

std::string format_share(uint64_t part, uint64_t whole) {
  if (whole == 0) return "0.0%";
  const double percent = 100 * static_cast<double>(part) / static_cast<double>(whole);
  return fmt::format("{:.1f}%", part < whole ? std::min(percent, 99.9) : percent);
}

std::string format_rfc3339(uint64_t unix_ns) {
  const auto seconds = static_cast<time_t>(unix_ns / kSecondNs);
  tm parts{};
  gmtime_r(&seconds, &parts);
  return fmt::format("{}.{:06}Z", format_time("%FT%T", parts),
                     unix_ns % kSecondNs / kMicrosecondNs);
}

std::string format_local_time(const std::string& pattern, uint64_t unix_ns) {
  const auto seconds = static_cast<time_t>(unix_ns / kSecondNs);
  tm parts{};
  localtime_r(&seconds, &parts);
  return format_time(pattern, parts);
}

}  // namespace tracelet
