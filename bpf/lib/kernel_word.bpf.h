// Kernel memory and pointers as plain numbers.
#pragma once

#include "vmlinux/core.h"

// 0 if the address cannot be read.
static __always_inline __u64 word_at(const void* address) {
  __u64 word = 0;
  bpf_probe_read_kernel(&word, sizeof word, address);
  return word;
}

// The verifier lets a pointer become a number only through memory. A number can be hashed, and
// passed to a global function.
static __always_inline __u64 address_of(const void* pointer) { return word_at(&pointer); }
