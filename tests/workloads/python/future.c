// Exports what marks an interpreter as CPython 3.99, and uses 100 ms of CPU time in it.
#include "../workload.h"

// NOLINTBEGIN(readability-identifier-naming,bugprone-reserved-identifier)
const unsigned long Py_Version = 0x036300f0;

FRAME void _PyEval_EvalFrameDefault(void) { spin_ms(100); }
// NOLINTEND(readability-identifier-naming,bugprone-reserved-identifier)

FRAME int main(void) {
  ready();
  _PyEval_EvalFrameDefault();
  truth("\"version\": %lu", Py_Version);
}
