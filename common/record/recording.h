// Opens stored stacks in whichever format they are: pprof, folded text or `perf script` text.
#pragma once

#include <string>

#include "model/profile.h"
#include "record/progress.h"

namespace tracelet {

// The contents decide the format, not the name; "-" is standard input. `event`, unless it is empty,
// chooses among a file's events or sample types.
Profile read_recording(const std::string& path, const std::string& event, Progress& progress);

}  // namespace tracelet
