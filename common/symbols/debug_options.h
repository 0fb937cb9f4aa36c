// For cures: the options by which this build can be given debug files.
#pragma once

#include <string>

namespace tracelet {

// "--debug-dir or --debuginfod", unless the build leaves one out.
std::string debug_file_options();

}  // namespace tracelet
