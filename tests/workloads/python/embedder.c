// python_embedder SCRIPT ARGUMENT...: a program with libpython in it.
#include <Python.h>

#include "../workload.h"

FRAME static int run_embedded(int argc, char** argv) { return Py_BytesMain(argc, argv); }

int main(int argc, char** argv) { return run_embedded(argc, argv); }
