// Makes the report that the view options ask for.
#pragma once

#include "analysis/call_tree.h"
#include "cli/outputs.h"
#include "cli/view_options.h"
#include "model/report.h"

namespace tracelet {

// Each fills in the text and the JSON fields of a report that has its profile, and works out only
// those that the outputs will use.
void add_flat_view(Report& report, const ViewOptions& view, const Outputs& outputs);
void add_tree_view(Report& report, const ViewOptions& view, const Outputs& outputs);
void add_difference_view(Report& report, Profile before, const ViewOptions& view,
                         const Outputs& outputs);

// The first branches of the tree that the options ask for.
std::vector<Branch> chosen_roots(const FunctionStacks& stacks, const ViewOptions& view);

}  // namespace tracelet
