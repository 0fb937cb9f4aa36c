// Reads the text that `perf script` prints.
#pragma once

#include <string>

#include "model/profile.h"
#include "record/lines.h"

namespace tracelet {

// Keeps the samples of one event, weighted by period: `event`, or else the first in the text.
// The profile's notes name the other events and any malformed lines.
Profile read_perf_script(Lines& lines, const std::string& event);

}  // namespace tracelet
