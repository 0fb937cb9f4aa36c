#include "analysis/profile_copier.h"

#include <ranges>

namespace tracelet {
namespace {

constexpr uint32_t kNotCopied = UINT32_MAX;

}  // namespace

ProfileCopier::ProfileCopier(const Profile& from, Profile& to, Frames detail)
    : from_(from),
      to_(to),
      detail_(detail),
      frames_(from.frame_count(), kNotCopied),
      stacks_(from.stack_count(), kNotCopied) {
  stacks_[0] = 0;
}

SampleKey ProfileCopier::copy(SampleKey key) {
  for (StackId* stack : {&key.stack, &key.waker_stack}) *stack = copy_stack(*stack);
  for (StringId* label : {&key.comm, &key.process, &key.cgroup, &key.container, &key.account,
                          &key.waker_comm, &key.host}) {
    *label = copy_string(*label);
  }
  return key;
}

StringId ProfileCopier::copy_string(StringId id) {
  return id == 0 ? 0 : to_.intern_string(from_.string(id));
}

Location ProfileCopier::copy_location(Location location) {
  location.function = copy_string(location.function);
  location.file = copy_string(location.file);
  return location;
}

FrameId ProfileCopier::copy_frame(FrameId id) {
  if (frames_[id] != kNotCopied) return frames_[id];
  Frame frame = from_.frame(id);
  const Module& module = from_.module(frame.module);
  // An interpreted frame's line is part of the name that it is shown by.
  const bool by_name = detail_ == Frames::by_name && !from_.locations(id).empty() &&
                       frame.kind != FrameKind::interpreted;
  // A build ID identifies the file across recordings, as the symboliser's number does not.
  frame.module = to_.intern_module(from_.string(module.path), from_.string(module.build_id),
                                   module.build_id == 0 && !by_name ? module.source : 0);
  frame.label = copy_location(frame.label);
  std::vector<Location> names;
  for (const Location& name : from_.locations(id)) names.push_back(copy_location(name));
  if (by_name) {
    for (Location& name : names) name = {.function = name.function, .file = name.file};
    frame.position = 0;
    frame.label = names.front();
  }
  return frames_[id] = to_.intern_frame(frame, names);
}

StackId ProfileCopier::copy_stack(StackId id) {
  std::vector<StackId> missing;
  for (StackId at = id; stacks_[at] == kNotCopied; at = from_.caller(at)) missing.push_back(at);
  for (const StackId at : missing | std::views::reverse) {
    stacks_[at] = to_.push(stacks_[from_.caller(at)], copy_frame(from_.leaf(at)));
  }
  return stacks_[id];
}

}  // namespace tracelet
