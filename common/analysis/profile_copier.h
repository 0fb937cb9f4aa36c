// Carries samples from one profile into another, whose numbers for the same things differ.
#pragma once

#include <vector>

#include "model/profile.h"

namespace tracelet {

// Copies only what the keys given to it use, and each thing once.
class ProfileCopier {
 public:
  // By name, a frame that has one loses its address and line, so a function's frames become one.
  enum class Frames : uint8_t { exact, by_name };

  ProfileCopier(const Profile& from, Profile& to, Frames detail = Frames::exact);

  // The same key in the numbers of `to`.
  SampleKey copy(SampleKey key);
  FrameId copy_frame(FrameId id);

 private:
  StringId copy_string(StringId id);
  Location copy_location(Location location);
  StackId copy_stack(StackId id);

  const Profile& from_;
  Profile& to_;
  Frames detail_;
  std::vector<FrameId> frames_;
  std::vector<StackId> stacks_;
};

}  // namespace tracelet
