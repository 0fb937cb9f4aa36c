// What changed between two profiles.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "analysis/flat_profile.h"
#include "model/profile.h"

namespace tracelet {

// `total` compares shares, `duration` compares rates, and `none` the weights as they are.
enum class Normalization : uint8_t { total, duration, none };

// What the weights of `before` are multiplied by to be comparable with those of `after`.
double before_scale(const Profile& before, const Profile& after, Normalization normalization);

// Where a row is absent from one profile, its weights there are 0.
struct Change {
  FlatRow before;
  FlatRow after;
  double self_change = 0;  // after, less the scaled before
  double total_change = 0;
};

// Rows are matched by name, since PIDs and modules' versions differ between runs. The largest
// change comes first, whichever way it goes.
std::vector<Change> changes_between(const Profile& before, const Profile& after, double scale,
                                    FlatKey grouping, FlatOrder order);

}  // namespace tracelet
