// A histogram as text, in the shape that bcc's users and their scripts know.
#pragma once

#include <string>

#include "model/histogram.h"

namespace tracelet {

// A bar for each power of two of microseconds or milliseconds, then a line with the count, mean,
// percentiles, maximum and total. No bucket may straddle one of those powers of two.
std::string histogram_text(const Histogram& histogram, bool in_milliseconds);

}  // namespace tracelet
