// from_memfd PROGRAM ARGUMENT...: becomes a copy of the program that exists only in memory.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

#include "../workload.h"

int main(int argc, char** argv) {
  must(argc > 1, "arguments");
  const int copy = memfd_create("copy", MFD_CLOEXEC);
  must(sendfile(copy, open(argv[1], O_RDONLY | O_CLOEXEC), NULL, 1 << 30) > 0, argv[1]);
  must(fexecve(copy, argv + 1, environ) == 0, "fexecve");
}
