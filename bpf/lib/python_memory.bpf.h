// Reads CPython's objects from a thread's memory, where any byte may be a lie.
//
// `task` is null for the current thread. Reading another may sleep, and only an iterator may hold
// such a call, so every function that takes it is inlined into one copy for each case.
#pragma once

#include "bpf/lib/python.h"
#include "bpf/lib/registers.bpf.h"
#include "bpf/lib/stack_scratch.bpf.h"
#include "bpf/lib/task_iterator.bpf.h"

#define THREAD_KEYS 32
#define OBJECT_BYTES 256

// In the state of a string.
#define STRING_KIND_SHIFT 2
#define STRING_COMPACT 0x20
#define STRING_ASCII 0x40

struct python_scratch {
  struct python_frames_record stack;
  struct python_code_record code;
  struct python_text line_table_end;
  struct python_layout layout;
  __u64 object[OBJECT_BYTES / sizeof(__u64) + 1];  // the start of the one that was read last
  __u64 thread_values[THREAD_KEYS];
  __u64 thread_pointer;
  __u64 cframe;
  __u64 frame;
  __u64 hash;
  __u64 text_hash;
  // The objects of the last frame: they are alive, so within one walk their addresses identify
  // them.
  __u64 code_address;
  __u64 code_id;
  __u64 code_bytes;
  __u64 file_address;
  __u64 file_hash;
  __u64 key;
};

static __always_inline bool python_read(void* to, __u32 size_bytes, __u64 address,
                                        struct task_struct* task) {
  return (task ? read_task_memory(to, size_bytes, (const void*)address, task)
               : bpf_probe_read_user(to, size_bytes, (const void*)address)) == 0;
}

// 0 if it cannot be read.
static __always_inline __u64 python_word(struct python_scratch* python, __u64 address,
                                         struct task_struct* task) {
  return python_read(python->object, sizeof(__u64), address, task) ? python->object[0] : 0;
}

#define PYTHON_FIELD(type, python, field) \
  (*(const type*)((const __u8*)(python)->object + (python)->layout.field))

// Global, so that the verifier follows its loop once. The result is left in `text_hash`.
VERIFIED_ONCE int hash_python_text(struct python_scratch* python, const struct python_text* text) {
  if (!python || !text) return 0;
  __u64 hash = mix_hash(text->size_bytes, text->character_bytes << 1 | text->is_cut);
  for (__u32 at = 0; at < PYTHON_TEXT_BYTES && at < text->size_bytes; at += sizeof(__u64)) {
    hash = mix_hash(hash, *(const __u64*)&text->bytes[at]);
  }
  python->text_hash = hash;
  return 0;
}

// Reads and hashes as much of the end of these bytes as fits.
static __always_inline bool read_python_text(struct python_scratch* python,
                                             struct python_text* text, __u64 address,
                                             __u64 whole_bytes, struct task_struct* task) {
  __u64 size_bytes = whole_bytes;
  barrier_var(size_bytes);
  if (size_bytes > PYTHON_TEXT_BYTES) size_bytes = PYTHON_TEXT_BYTES;
  text->size_bytes = size_bytes;
  text->is_cut = whole_bytes > PYTHON_TEXT_BYTES;
  *(__u64*)&text->bytes[size_bytes] = 0;
  if (!python_read(text->bytes, size_bytes, address + whole_bytes - size_bytes, task)) return false;
  hash_python_text(python, text);
  return true;
}

static __always_inline bool read_python_string(struct python_scratch* python,
                                               struct python_text* text, __u64 address,
                                               struct task_struct* task) {
  if (!python_read(python->object, python->layout.ascii_text, address, task)) return false;
  const __u8 state = PYTHON_FIELD(__u8, python, string_state);
  if (!(state & STRING_COMPACT)) return false;
  text->character_bytes = state >> STRING_KIND_SHIFT & 7;
  address += state & STRING_ASCII ? python->layout.ascii_text : python->layout.other_text;
  return read_python_text(python, text, address,
                          PYTHON_FIELD(__u64, python, object_length) * text->character_bytes, task);
}

// The values of the thread's first pthread keys. glibc keeps them in the thread's control block,
// and musl keeps a pointer to them there, at a place that glibc leaves zero.
static __always_inline bool read_thread_values(struct python_scratch* python,
                                               struct task_struct* task) {
  enum { MUSL_POINTER_OFFSET = 0x80 };
  const __u64 values = python_word(python, python->thread_pointer + MUSL_POINTER_OFFSET, task);
  if (values) return python_read(python->thread_values, sizeof python->thread_values, values, task);
  // Each value follows a sequence number. The line table's buffer is free as yet.
  const __u64* pairs = (const __u64*)python->code.line_table;
  if (!python_read(python->code.line_table, 2 * sizeof python->thread_values,
                   python->thread_pointer + GLIBC_PAIRS_OFFSET, task)) {
    return false;
  }
  for (int key = 0; key < THREAD_KEYS; ++key) python->thread_values[key] = pairs[2 * key + 1];
  return true;
}
