// Follows a thread's chain of Python frames. See docs/python.md.
#pragma once

#include "bpf/lib/python_memory.bpf.h"
#include "bpf/lib/window.bpf.h"

struct {
  __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
  __uint(max_entries, STACK_CONTEXTS);
  __type(key, __u32);
  __type(value, struct python_scratch);
} python_scratches SEC(".maps");

// Code that user space has been sent, each with the interval in which it was.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __uint(max_entries, 1);  // the loader sets it
  __type(key, __u64);
  __type(value, __u64);
} python_code_sent SEC(".maps");

struct python_walk {
  struct python_scratch* python;
  struct task_struct* task;
};

// Takes up the layout by which the object that was read last is the state of this thread, if any.
VERIFIED_ONCE int match_python_thread(struct python_scratch* python) {
  if (!python) return 0;
  for (__u32 at = 0; at < PYTHON_MAX_LAYOUTS && at < stack_config.python_layout_count; ++at) {
    if (python->stack.layout != PYTHON_ANY && python->stack.layout != at + 1) continue;
    // After an assignment, clang 16 takes the copy for the zeros that it was compiled with.
    bpf_probe_read_kernel(&python->layout, sizeof python->layout,
                          (const void*)&stack_config.python_layouts[at]);
    if (PYTHON_FIELD(__u64, python, thread_id) != python->thread_pointer) continue;
    python->stack.layout = at + 1;
    python->cframe = PYTHON_FIELD(__u64, python, thread_cframe);
    return 1;
  }
  return 0;
}

// CPython keeps each thread's state under a pthread key, and the state names its thread. So it can
// be found without knowing the process, and whichever thread holds the GIL. 1 ends the search.
static __always_inline long try_thread_value(struct python_scratch* python, __u32 key,
                                             struct task_struct* task) {
  const __u64 state = python->thread_values[key % THREAD_KEYS];
  if (!state || !python_read(python->object, OBJECT_BYTES, state, task)) return 0;
  return match_python_thread(python) ? 1 : 0;
}

// Sends the code that has just been read, unless user space has it.
static __always_inline bool send_python_code(struct python_scratch* python, __u64 table_address,
                                             struct task_struct* task) {
  struct python_code_record* record = &python->code;
  const __u64* sent = bpf_map_lookup_elem(&python_code_sent, &record->header.stack);
  const __u64 interval = current_interval();
  if (sent && *sent == interval) return true;
  __u64 table_bytes = record->line_table_bytes;
  barrier_var(table_bytes);
  if (table_bytes > PYTHON_LINE_TABLE_BYTES) table_bytes = PYTHON_LINE_TABLE_BYTES;
  if (!python_read(record->line_table, table_bytes, table_address, task)) table_bytes = 0;
  record->line_table_bytes = table_bytes;
  const __u64 size_bytes = offsetof(struct python_code_record, line_table) + table_bytes;
  record->header.type = RECORD_PYTHON_CODE;
  record->header.size_bytes = size_bytes;
  if (!send_record(record, size_bytes, false)) return false;
  bpf_map_update_elem(&python_code_sent, &record->header.stack, &interval, BPF_ANY);
  return true;
}

// The ID of the code object at `code_address`, or PYTHON_CODE_UNREAD.
static __always_inline __u64 identify_python_code(struct python_scratch* python,
                                                  struct task_struct* task) {
  struct python_code_record* record = &python->code;
  if (!python_read(python->object, python->layout.code_instructions, python->code_address, task))
    return PYTHON_CODE_UNREAD;
  python->code_bytes = 2 * PYTHON_FIELD(__u64, python, object_length);
  record->first_line = PYTHON_FIELD(__u32, python, code_first_line);
  const __u64 file = PYTHON_FIELD(__u64, python, code_file);
  const __u64 lines = PYTHON_FIELD(__u64, python, code_lines);
  if (!read_python_string(python, &record->name, PYTHON_FIELD(__u64, python, code_name), task))
    return PYTHON_CODE_UNREAD;
  record->header.stack = mix_hash(python->text_hash, record->first_line);
  if (!file || file != python->file_address) {
    python->file_address = 0;
    if (!read_python_string(python, &record->file, file, task)) return PYTHON_CODE_UNREAD;
    python->file_address = file;
    python->file_hash = python->text_hash;
  }
  // A function is worth naming without its lines.
  const __u64 table = lines + python->layout.bytes_data;
  record->line_table_bytes = python_word(python, lines + python->layout.object_length, task);
  if (!read_python_text(python, &python->line_table_end, table, record->line_table_bytes, task))
    record->line_table_bytes = python->text_hash = 0;
  const __u64 lines_hash = mix_hash(python->text_hash, record->line_table_bytes);
  record->header.stack =
      mix_hash(mix_hash(record->header.stack, python->file_hash), lines_hash) | 1;
  return send_python_code(python, table, task) ? record->header.stack : PYTHON_CODE_UNREAD;
}

static __always_inline void add_python_frame(struct python_scratch* python, __u64 code,
                                             __s32 offset, bool is_entry) {
  python->stack.frames[python->stack.depth++ % PYTHON_MAX_DEPTH] =
      (struct python_frame){code, offset, python->cframe};
  python->hash = mix_hash(mix_hash(python->hash, code), (__u64)offset << 1 | is_entry);
}

// Records the current frame and moves to its caller. 1 ends the walk.
static __always_inline long step_python_frame(struct python_scratch* python,
                                              struct task_struct* task) {
  const struct python_layout* layout = &python->layout;
  if (!python->frame || !python_read(python->object, layout->frame_entry + 1, python->frame, task))
    return 1;
  python->frame = PYTHON_FIELD(__u64, python, frame_previous);
  const bool is_entry = PYTHON_FIELD(__u8, python, frame_entry) == layout->entry_mark;
  const __u64 code = PYTHON_FIELD(__u64, python, frame_code);
  // From the instruction before the first, where a new frame stands.
  const __u64 reached_bytes =
      PYTHON_FIELD(__u64, python, frame_instruction) - code - layout->code_instructions + 2;
  if (!is_entry || !layout->entry_is_dummy) {
    if (code != python->code_address) {
      python->code_address = code;
      python->code_id = identify_python_code(python, task);
    }
    // Otherwise the frame is half made, or half gone, and its code may be anything.
    const bool is_sound = reached_bytes <= python->code_bytes;
    add_python_frame(python, is_sound ? python->code_id : PYTHON_CODE_UNREAD,
                     is_sound ? reached_bytes - 2 : 0, is_entry);
  }
  if (is_entry)
    python->cframe = python_word(python, python->cframe + layout->cframe_previous, task);
  return 0;
}

static __always_inline long try_own_value(__u32 key, struct python_walk* walk) {
  return try_thread_value(walk->python, key, NULL);
}

static __always_inline long try_others_value(__u32 key, struct python_walk* walk) {
  return try_thread_value(walk->python, key, walk->task);
}

LOOP_BODY int leave_own_frame(REFERENCE(struct python_scratch) reference) {
  struct python_scratch* python = REFERENT(&python_scratches, reference);
  return TRACELET_PORTABLE && !python ? 1 : step_python_frame(python, NULL);
}

static __always_inline long step_own_frame(__u32 depth, struct python_walk* walk) {
  return leave_own_frame(REFERENCE_TO(walk->python));
}

static __always_inline long step_others_frame(__u32 depth, struct python_walk* walk) {
  return step_python_frame(walk->python, walk->task);
}
