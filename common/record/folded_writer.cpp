#include "record/folded_writer.h"

#include <algorithm>
#include <iterator>

#include "model/named_stacks.h"
#include "model/quality.h"

namespace tracelet {

std::string folded_text(const Profile& profile, const PathStyle& style) {
  CallPaths paths(profile, style);
  std::string text;
  for (const NamedStack& stack : named_stacks(profile, paths, KeepApart::names)) {
    if (stack.path.empty()) continue;
    for (const Step step : stack.path) {
      std::ranges::replace_copy(paths.name(step.name), std::back_inserter(text), ';', ':');
      text += ';';
    }
    text.back() = ' ';
    text += std::to_string(printed_weight(profile, stack.values.front())) + '\n';
  }
  return text;
}

}  // namespace tracelet
