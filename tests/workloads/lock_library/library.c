// A lock that is local to a shared library, and lies beyond the part of it that the file backs.
#include <pthread.h>

static struct {
  char padding[1 << 16];
  pthread_mutex_t mutex;
} library_state;

pthread_mutex_t* library_mutex(void) { return &library_state.mutex; }
