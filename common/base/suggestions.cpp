#include "base/suggestions.h"

#include <algorithm>
#include <cctype>
#include <numeric>

namespace tracelet {

size_t edit_distance(std::string_view first, std::string_view second) {
  const auto same = [&](size_t row, size_t column) {
    return std::tolower(static_cast<unsigned char>(first[row - 1])) ==
           std::tolower(static_cast<unsigned char>(second[column - 1]));
  };
  std::vector<size_t> current(second.size() + 1);
  std::iota(current.begin(), current.end(), 0);
  std::vector<size_t> last = current;
  std::vector<size_t> before_last = current;
  for (size_t row = 1; row <= first.size(); ++row) {
    before_last.swap(last);
    last.swap(current);
    current[0] = row;
    for (size_t column = 1; column <= second.size(); ++column) {
      current[column] = std::min({last[column] + 1, current[column - 1] + 1,
                                  last[column - 1] + (same(row, column) ? 0 : 1)});
      if (row > 1 && column > 1 && same(row, column - 1) && same(row - 1, column))
        current[column] = std::min(current[column], before_last[column - 2] + 1);
    }
  }
  return current.back();
}

std::string nearest_name(std::string_view typed, const std::vector<std::string>& names) {
  constexpr size_t kLongestGuessed = 128;  // comparing costs the square of the length
  if (typed.size() > kLongestGuessed) return "";
  size_t to_beat = std::clamp<size_t>(typed.size() / 3, 1, 3) + 1;
  std::string nearest;
  std::string holder;
  for (const std::string& name : names) {
    const bool holds = typed.size() > 2 && name.find(typed) != std::string::npos;
    if (holds && (holder.empty() || name.size() < holder.size())) holder = name;
    if (name.size() >= typed.size() + to_beat || typed.size() >= name.size() + to_beat) continue;
    if (const size_t distance = edit_distance(typed, name); distance < to_beat) {
      to_beat = distance;
      nearest = name;
    }
  }
  return nearest.empty() ? holder : nearest;
}

std::string did_you_mean(const std::string& name) {
  return name.empty() ? "" : "Did you mean '" + name + "'? ";
}

}  // namespace tracelet
