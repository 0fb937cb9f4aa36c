// The records in which Python frames and their code leave the kernel. See docs/python.md.
#pragma once

#include "bpf/lib/stack.h"

#define PYTHON_MAX_DEPTH 512
#define PYTHON_TEXT_BYTES 256
#define PYTHON_LINE_TABLE_BYTES 16384

#define PYTHON_CODE_UNREAD 0ULL

struct python_frame {
  __u64 code;    // a hash of what the code object says, since its address may be reused
  __s32 offset;  // of the current instruction, in bytes; negative before the first
  __u32 cframe;  // the low half of an address in the native frame that interprets this one
};

// Comes before the RECORD_FRAMES with the same ID.
struct python_frames_record {
  struct record_header header;
  __u32 layout;
  __u32 depth;
  // Leaf first. Where the chain goes on and could not be followed, the last is unread.
  struct python_frame frames[PYTHON_MAX_DEPTH];
  // Straight after the last of them, the low half of sp in each frame of the kernel walk.
  __u32 room_for_stack_pointers[UNWIND_MAX_DEPTH];
};

// The end of a string, in CPython's own encoding.
struct python_text {
  __u32 size_bytes;
  __u16 character_bytes;
  __u16 is_cut;
  __u8 bytes[PYTHON_TEXT_BYTES + sizeof(__u64)];
};

// The header's ID is that of the code.
struct python_code_record {
  struct record_header header;
  struct python_text name;
  struct python_text file;
  __u32 first_line;
  __u32 line_table_bytes;
  __u8 line_table[PYTHON_LINE_TABLE_BYTES];
};
