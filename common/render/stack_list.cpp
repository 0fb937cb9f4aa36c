#include "render/stack_list.h"

#include <algorithm>
#include <utility>

#include "base/interner.h"

namespace tracelet {
namespace {

// A label by the number that one profile's CallPaths has for its name.
struct NumberedLabel {
  uint32_t name;
  uint16_t in_waker;
  uint16_t kind;
};

// Samples that differ only in thread, account or time share a call path, which is spelled once.
SampleKey call_path_key(const SampleKey& key) {
  return {.stack = key.stack,
          .end = key.end,
          .comm = key.comm,
          .waker_stack = key.waker_stack,
          .waker_end = key.waker_end,
          .waker_comm = key.waker_comm};
}

// Sorts the items and drops repeats. Returns each item's new index by its old one.
template <typename Item, typename Less>
std::vector<uint32_t> sort_distinct(std::vector<Item>& items, Less less) {
  std::vector<uint32_t> order(items.size());
  for (uint32_t index = 0; index < order.size(); ++index) order[index] = index;
  std::ranges::sort(order, less, [&](uint32_t index) -> const Item& { return items[index]; });
  std::vector<Item> distinct;
  std::vector<uint32_t> new_index(items.size());
  for (const uint32_t index : order) {
    if (distinct.empty() || less(distinct.back(), items[index])) {
      distinct.push_back(std::move(items[index]));
    }
    new_index[index] = static_cast<uint32_t>(distinct.size() - 1);
  }
  items = std::move(distinct);
  return new_index;
}

}  // namespace

StackList::StackList(std::span<const Profile* const> profiles, const PathStyle& style) {
  for (uint32_t source = 0; source < profiles.size(); ++source) add(*profiles[source], source, style);
  sort_labels();
  sort_stacks();
}

void StackList::add(const Profile& profile, uint32_t source, const PathStyle& style) {
  CallPaths paths(profile, style);
  Interner<SampleKey> path_keys;
  Interner<NumberedLabel> numbered;
  const uint32_t first_stack = size();
  const auto first_label = static_cast<uint32_t>(labels_.size());
  for (SampleId id = 0; id < profile.sample_count(); ++id) {
    const uint32_t stack = first_stack + path_keys.intern(call_path_key(profile.key(id)));
    samples_.push_back({&profile, source, id, stack});
    if (stack < size()) continue;
    const std::vector<Step> path = paths.path(id);
    stacks_.push_back({steps_.size(), path.size()});
    bool in_waker = false;
    for (const Step step : path) {
      in_waker |= step.kind == StepKind::marker && paths.name(step.name) == kWakerDelimiter;
      const NumberedLabel label{step.name, static_cast<uint16_t>(in_waker),
                                static_cast<uint16_t>(step.kind)};
      steps_.push_back(first_label + numbered.intern(label));
    }
  }
  for (const NumberedLabel& label : numbered.members()) {
    labels_.push_back(
        {paths.name(label.name), label.in_waker != 0, static_cast<StepKind>(label.kind)});
  }
}

void StackList::sort_labels() {
  const std::vector<uint32_t> new_index = sort_distinct(labels_, std::less<>());
  for (uint32_t& step : steps_) step = new_index[step];
}

void StackList::sort_stacks() {
  const std::vector<uint32_t> new_index = sort_distinct(stacks_, [&](Extent left, Extent right) {
    return std::ranges::lexicographical_compare(steps_of(left), steps_of(right));
  });
  for (Sample& sample : samples_) sample.stack = new_index[sample.stack];
  std::ranges::stable_sort(samples_, {}, &Sample::stack);
  first_sample_.assign(size() + 1, 0);
  for (uint32_t index = 0; index < samples_.size(); ++index) {
    first_sample_[samples_[index].stack + 1] = index + 1;
  }
}

std::span<const StackList::Sample> StackList::samples(uint32_t first, uint32_t end) const {
  return samples().subspan(first_sample_[first], first_sample_[end] - first_sample_[first]);
}

}  // namespace tracelet
