// Exports what marks an interpreter as CPython 3.99, and uses MS of CPU time in it: future [MS]
#include "../workload.h"

// NOLINTBEGIN(readability-identifier-naming,bugprone-reserved-identifier)
const unsigned long Py_Version = 0x036300f0;

FRAME void _PyEval_EvalFrameDefault(long cpu_ms) { spin_ms(cpu_ms); }
// NOLINTEND(readability-identifier-naming,bugprone-reserved-identifier)

FRAME int main(int argc, char** argv) {
  ready();
  _PyEval_EvalFrameDefault(number_argument(argc, argv, 1, 100));
  truth("\"version\": %lu", Py_Version);
}
