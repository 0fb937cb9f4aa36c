// Turns the cells of bpf/lib/time_cells.bpf.h into an observation's threads and stretches.
#pragma once

#include <utility>
#include <vector>

#include "bpf/whyslow.h"
#include "model/ledger.h"

namespace tracelet {

using Cells = std::vector<std::pair<cell_key, cell>>;

void read_cells(const Cells& cells, Observation& observation);

}  // namespace tracelet
