// Carries samples from one profile into another, whose numbers for the same things differ.
#pragma once

#include <vector>

#include "model/profile.h"

namespace tracelet {

// Copies only what the keys given to it use, and each thing once.
class ProfileCopier {
 public:
  ProfileCopier(const Profile& from, Profile& to);

  // The same key in the numbers of `to`.
  SampleKey copy(SampleKey key);

 private:
  StringId copy_string(StringId id);
  Location copy_location(Location location);
  FrameId copy_frame(FrameId id);
  StackId copy_stack(StackId id);

  const Profile& from_;
  Profile& to_;
  std::vector<FrameId> frames_;
  std::vector<StackId> stacks_;
};

}  // namespace tracelet
