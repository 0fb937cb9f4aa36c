// Prints the fields of struct python_layout, in order, as the headers of CPython 3.11 have them.
#define Py_BUILD_CORE  // NOLINT(readability-identifier-naming)
#include <Python.h>
#include <internal/pycore_frame.h>
#include <stddef.h>

int main(void) {
  const size_t fields[] = {
      offsetof(PyThreadState, thread_id),
      offsetof(PyThreadState, cframe),
      offsetof(_PyCFrame, current_frame),
      offsetof(_PyCFrame, previous),
      offsetof(_PyInterpreterFrame, f_code),
      offsetof(_PyInterpreterFrame, previous),
      offsetof(_PyInterpreterFrame, prev_instr),
      offsetof(_PyInterpreterFrame, is_entry),
      true,
      false,
      offsetof(PyCodeObject, co_firstlineno),
      offsetof(PyCodeObject, co_filename),
      offsetof(PyCodeObject, co_qualname),
      offsetof(PyCodeObject, co_linetable),
      offsetof(PyCodeObject, co_code_adaptive),
      offsetof(PyVarObject, ob_size),
      offsetof(PyASCIIObject, state),
      sizeof(PyASCIIObject),
      sizeof(PyCompactUnicodeObject),
      offsetof(PyBytesObject, ob_sval),
  };
  for (size_t at = 0; at < sizeof fields / sizeof fields[0]; ++at) printf("%zu ", fields[at]);
}
