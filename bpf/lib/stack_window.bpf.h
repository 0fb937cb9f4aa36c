// The kernel walk's view of the thread's stack.
//
// Reading user memory costs about as much for a kilobyte as for a word, and is most of the cost of
// a frame. So the walk reads a window, which the next frames most likely lie in too.
#pragma once

#include "bpf/lib/stack_scratch.bpf.h"
#include "bpf/lib/unwind_step.h"

#define WINDOW_BYTES 1024
// Registers are saved just below the return address, and read after it.
#define WINDOW_MARGIN_BYTES 64
// The least page size. A window ends with its page, since the next may not be mapped.
#define WINDOW_PAGE_BYTES 4096ULL

_Static_assert(WINDOW_BYTES + sizeof(__u64) <= COPY_BLOCK_BYTES, "the scratch's block holds it");

static __always_inline void close_window(struct stack_scratch* scratch) {
  scratch->window_places = 0;
}

// 1 if the window now holds the word at this address. Global, so that it is verified once.
__noinline int move_window(struct stack_scratch* scratch, __u64 address) {
  if (!scratch) return 0;
  const __u64 in_page = address % WINDOW_PAGE_BYTES;
  const __u64 margin = in_page < WINDOW_MARGIN_BYTES ? in_page : WINDOW_MARGIN_BYTES;
  const __u64 left = WINDOW_PAGE_BYTES - in_page;
  __u64 size_bytes = margin + (left < sizeof(__u64) ? sizeof(__u64) : left);
  barrier_var(size_bytes);
  if (size_bytes > WINDOW_BYTES) size_bytes = WINDOW_BYTES;
  close_window(scratch);
  if (bpf_probe_read_user(scratch->block.bytes, size_bytes, (const void*)(address - margin)))
    return 0;
  scratch->window_start = address - margin;
  scratch->window_places = size_bytes - (sizeof(__u64) - 1);
  return 1;
}

// `memory` is the scratch.
static __always_inline bool unwind_read(void* memory, __u64 address, __u64* word) {
  struct stack_scratch* scratch = memory;
  if (address - scratch->window_start >= scratch->window_places && !move_window(scratch, address))
    return false;
  *word = *(const __u64*)(scratch->block.bytes + (address - scratch->window_start) % WINDOW_BYTES);
  return true;
}
