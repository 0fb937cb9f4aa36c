// What one interval adds to a monitoring system's counters and histograms.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "model/histogram.h"

namespace tracelet {

struct Metric {
  enum class Kind : uint8_t { count, time, histogram };

  struct Series {
    std::vector<std::string> labels;  // untrusted; one for each name. Equal ones are added up
    uint64_t amount = 0;              // nanoseconds for a time
    Histogram durations;              // for a histogram, in place of the amount
  };

  std::string name;  // without "tracelet_TOOL_"
  std::string help;  // the same in every run: node_exporter refuses files that disagree on it
  Kind kind = Kind::count;
  std::vector<std::string> label_names;
  std::vector<Series> series;    // those that most deserve a label of their own first
  bool in_milliseconds = false;  // a histogram's edges are powers of two of this, or of 1 us
};

}  // namespace tracelet
