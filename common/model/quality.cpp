#include "model/quality.h"

#include <fmt/core.h>

#include <algorithm>
#include <string_view>
#include <utility>

#include "base/units.h"

namespace tracelet {

Quality::Quality(const Profile& profile) {
  for (SampleId id = 0; id < profile.sample_count(); ++id) {
    samples += profile.count(id);
    weight += profile.weight(id);
    by_end.at(static_cast<size_t>(profile.key(id).end)) += profile.count(id);
  }
}

std::string Quality::summary() const {
  constexpr std::array<std::pair<StackEnd, std::string_view>, 5> kReasons{{
      {StackEnd::depth_limit, "cut at the depth limit"},
      {StackEnd::no_cfi, "without unwind information"},
      {StackEnd::unreadable_memory, "with unreadable stack memory"},
      {StackEnd::copy_exhausted, "deeper than --stack-copy-size"},
      {StackEnd::lost, "lost"},
  }};
  std::string reasons;
  for (const auto& [end, words] : kReasons) {
    if (ended_by(end) == 0) continue;
    reasons +=
        fmt::format("{}{} {}", reasons.empty() ? " (" : ", ", format_count(ended_by(end)), words);
  }
  return fmt::format("{}, {} reached the root{}.", format_value(samples, "samples"),
                     format_share(complete(), samples), reasons.empty() ? "" : reasons + ")");
}

std::string format_value(uint64_t value, const std::string& unit) {
  if (unit == "ns") return format_duration(value);
  if (unit == "bytes") return format_bytes(value);
  const bool singular = value == 1 && (unit == "samples" || unit == "events");
  return format_count(value) + " " + unit.substr(0, unit.size() - (singular ? 1 : 0));
}

uint64_t printed_weight(const Profile& profile, uint64_t weight) {
  if (profile.value_types().front().unit != "ns" || weight == 0) return weight;
  return std::max<uint64_t>(1, (weight + kMicrosecondNs / 2) / kMicrosecondNs);
}

}  // namespace tracelet
