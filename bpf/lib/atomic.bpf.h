// Atomic operations that return the word's old value.
//
// Before Linux 5.12 (5.18 on arm64) BPF has only an addition without a result. The portable build
// makes a lock of that: whoever adds 1 to a guard and then reads 1 is alone. A program cannot wait
// for one that it has interrupted, so after some tries it goes ahead regardless.
#pragma once

#include "bpf/lib/builds.bpf.h"

#if TRACELET_PORTABLE

#define GUARD_TRIES 32

static __always_inline __u64* guard_of(__u64 address) {
  return &portable.guards[address * 0x9e3779b97f4a7c15 >> (64 - GUARD_INDEX_BITS)].holders;
}

// Global, so that the verifier follows its loop once.
__noinline int take_guard(__u64 address) {
  __u64* holders = guard_of(address);
  for (int tries = 1;; ++tries) {
    __sync_fetch_and_add(holders, 1);
    if (*(volatile __u64*)holders == 1 || tries == GUARD_TRIES) return 0;
    __sync_fetch_and_add(holders, -1);
    bpf_ktime_get_ns();  // a pause, in which the holder can finish
  }
}

// Evaluates `change`, in which `old` is the word's value, under the word's guard.
#define GUARDED(word, change)                    \
  ({                                             \
    const __u64 address = address_of(word);      \
    take_guard(address);                         \
    const __u64 old = *(volatile __u64*)(word);  \
    change;                                      \
    __sync_fetch_and_add(guard_of(address), -1); \
    old;                                         \
  })

static __always_inline __u64 swap_word(__u64* word, __u64 value) {
  return GUARDED(word, *(volatile __u64*)word = value);
}

static __always_inline __u64 swap_word_if(__u64* word, __u64 expected, __u64 value) {
  return GUARDED(word, if (old == expected) * (volatile __u64*)word = value);
}

static __always_inline __u64 fetch_and_add(__u64* word, __u64 amount) {
  return GUARDED(word, __sync_fetch_and_add(word, amount));
}

static __always_inline __u64 fetch_and_mask(__u64* word, __u64 mask) {
  return GUARDED(word, *(volatile __u64*)word = old & mask);
}

#else

#define swap_word __sync_lock_test_and_set
#define swap_word_if __sync_val_compare_and_swap
#define fetch_and_add __sync_fetch_and_add
#define fetch_and_mask __sync_fetch_and_and

#endif
