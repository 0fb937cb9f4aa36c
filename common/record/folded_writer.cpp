#include "record/folded_writer.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "model/named_stacks.h"
#include "model/quality.h"

namespace tracelet {
namespace {

// Calls visit(frames, weight) for each stack, in the order of their names.
template <typename Visit>
void for_each_folded(const Profile& profile, const PathStyle& style, Visit visit) {
  CallPaths paths(profile, style);
  std::string frames;
  for (const NamedStack& stack : named_stacks(profile, paths, KeepApart::names)) {
    // A sample with neither a thread's name nor a stack still counts towards the total.
    frames = stack.path.empty() ? "[unknown];" : "";
    for (const Step step : stack.path) {
      const auto start = std::ssize(frames);
      frames += paths.name(step.name);
      std::replace(frames.begin() + start, frames.end(), ';', ':');
      frames += ';';
    }
    frames.pop_back();
    visit(frames, stack.values.front());
  }
}

}  // namespace

std::string folded_text(const Profile& profile, const PathStyle& style) {
  std::string text;
  for_each_folded(profile, style, [&](const std::string& frames, uint64_t weight) {
    text.append(frames).append(" ").append(printed_weight(profile, weight)).append("\n");
  });
  return text;
}

std::string folded_difference(const Profile& before, const Profile& after, double before_scale,
                              const PathStyle& style) {
  std::map<std::string, std::pair<uint64_t, uint64_t>> weights;
  for_each_folded(before, style, [&](const std::string& frames, uint64_t weight) {
    // Never rounded to nothing: a stack that has vanished must not look as if it never was.
    const auto scaled =
        static_cast<uint64_t>(std::round(before_scale * static_cast<long double>(weight)));
    weights[frames].first += std::max<uint64_t>(scaled, weight > 0 ? 1 : 0);
  });
  for_each_folded(after, style, [&](const std::string& frames, uint64_t weight) {
    weights[frames].second += weight;
  });
  std::string text;
  for (const auto& [frames, pair] : weights) {
    text += fmt::format("{} {} {}\n", frames, printed_weight(after, pair.first),
                        printed_weight(after, pair.second));
  }
  return text;
}

}  // namespace tracelet
