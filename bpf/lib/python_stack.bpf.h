// Adds Python frames to the stack that is being captured, and sends them ahead of its others.
#pragma once

#include "bpf/lib/python_walk.bpf.h"

static __always_inline struct python_scratch* python_scratch_for(struct stack_scratch* scratch) {
  const __u32 context = scratch->context;
  return bpf_map_lookup_elem(&python_scratches, &context);
}

// Reads the frames by the scratch's `python_layout`, and mixes them into its hash. If there are
// none, that becomes PYTHON_NONE. `other` is as in python_memory.bpf.h.
static __always_inline void walk_python(struct stack_scratch* scratch, struct task_struct* task,
                                        struct task_struct* other) {
  struct python_scratch* python = python_scratch_for(scratch);
  const __u32 wanted_layout = scratch->python_layout;
  scratch->python_layout = PYTHON_NONE;
  if (!python) return;
  python->thread_pointer = thread_block(task);
  if (!python->thread_pointer || !read_thread_values(python, other)) return;
  python->stack.layout = wanted_layout;
  python->cframe = 0;
  struct python_walk walk = {python, other};
  REPEAT(THREAD_KEYS, THREAD_KEYS, (other ? try_others_value : try_own_value), &walk);
  if (!python->cframe) return;

  python->frame = python_word(python, python->cframe + python->layout.cframe_frame, other);
  python->stack.depth = 0;
  python->code_address = python->code_id = python->file_address = 0;
  python->hash = scratch->hash;
  KEEP_KEY(python, scratch->context);
  REPEAT(PYTHON_MAX_DEPTH - 1, PYTHON_MAX_DEPTH, (other ? step_others_frame : step_own_frame),
         &walk);
  if (python->frame) add_python_frame(python, PYTHON_CODE_UNREAD, 0, false);
  if (!python->stack.depth) return;
  scratch->python_layout = python->stack.layout;
  scratch->hash = python->hash;
}

static __always_inline bool has_python(const struct stack_scratch* scratch) {
  return stack_config.python_layout_count && scratch->python_layout != PYTHON_NONE;
}

// Global, so that the verifier follows it once.
VERIFIED_ONCE int walk_own_python(struct stack_scratch* scratch) {
  if (scratch) walk_python(scratch, current_task(), NULL);
  return 0;
}

// Completes the record with the stack pointers of this many native frames, and returns its size.
static __always_inline __u64 seal_python(struct python_frames_record* record,
                                         const struct stack_scratch* scratch, __u64 native_depth,
                                         __u64 stack) {
  __u64 frames_bytes = record->depth * sizeof record->frames[0];
  barrier_var(frames_bytes);
  if (frames_bytes > sizeof record->frames) frames_bytes = sizeof record->frames;
  __u64 pointers_bytes = native_depth * sizeof scratch->stack_pointers[0];
  barrier_var(pointers_bytes);
  if (pointers_bytes > sizeof scratch->stack_pointers)
    pointers_bytes = sizeof scratch->stack_pointers;
  bpf_probe_read_kernel((char*)record->frames + frames_bytes, pointers_bytes,
                        scratch->stack_pointers);
  const __u64 size_bytes =
      offsetof(struct python_frames_record, frames) + frames_bytes + pointers_bytes;
  record->header = record_header(RECORD_PYTHON_FRAMES, size_bytes, stack);
  return size_bytes;
}

// False if there are frames and no room for them.
static __always_inline bool send_python(struct stack_scratch* scratch, __u64 stack) {
  struct python_scratch* python = has_python(scratch) ? python_scratch_for(scratch) : NULL;
  if (!python) return true;
  const __u64 size_bytes = seal_python(&python->stack, scratch, scratch->frames.user_depth, stack);
  return send_record(&python->stack, size_bytes, false);
}

// For a sleepable task iterator.
static __always_inline void photograph_python(struct seq_file* output,
                                              struct stack_scratch* scratch,
                                              struct task_struct* task, __u64 stack) {
  if (!stack_config.python_layout_count) return;
  scratch->python_layout = PYTHON_ANY;
  walk_python(scratch, task, task);
  struct python_scratch* python = has_python(scratch) ? python_scratch_for(scratch) : NULL;
  if (python) write_output(output, &python->stack, seal_python(&python->stack, scratch, 0, stack));
}
