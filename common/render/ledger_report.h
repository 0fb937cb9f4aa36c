// whyslow's report: the ledger, thread groups, top stacks, findings and verdict, as text and JSON.
#pragma once

#include "model/ledger.h"
#include "model/report.h"

namespace tracelet {

// `samples` are labelled with SampleTags.
Report ledger_report(const Observation& observation, const Profile& samples);

}  // namespace tracelet
