// Writes a profile as a recording: gzipped pprof, with our labels.
#pragma once

#include <string>

#include "model/profile.h"

namespace tracelet {

// The bytes of a .pb.gz file. The same profile always gives the same bytes.
std::string pprof_bytes(const Profile& profile);

}  // namespace tracelet
