// Which system calls stand for which events.
#pragma once

#include "bpf/lib/syscall.h"

// For each call, its event's number plus 1; 0 if it is not wanted.
struct syscall_events {
  __u16 on_entry[SYSCALL_SLOTS];
  __u16 on_exit[SYSCALL_SLOTS];
};
