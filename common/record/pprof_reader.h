// Reads a pprof file: one of our recordings, or any other tool's.
#pragma once

#include <string>

#include "model/profile.h"
#include "record/input.h"

namespace tracelet {

// The weight is the sample type named `event`, or else the file's default. A file is read whole or
// refused.
Profile read_pprof(Input& input, const std::string& event);

}  // namespace tracelet
