// Keeps COUNT child processes asleep from before "ready" until "go".
#include <sys/wait.h>

#include "workload.h"

int main(int argc, char** argv) {
  const long count = number_argument(argc, argv, 1, 10);
  int lifeline[2];
  must(pipe(lifeline) == 0, "pipe");
  for (long index = 0; index < count; ++index) {
    const pid_t child = fork();
    must(child >= 0, "fork");
    if (child > 0) continue;
    char byte;
    close(lifeline[1]);
    _exit((int)read(lifeline[0], &byte, 1));
  }
  ready();
  close(lifeline[1]);
  while (wait(NULL) > 0) continue;
  truth("\"processes\": %ld", count);
}
