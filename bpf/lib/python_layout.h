// Where one version of CPython keeps what a stack needs. common/unwind/python_versions.cpp has the
// table.
#pragma once

#include <linux/types.h>
#include <stdbool.h>

#define PYTHON_MAX_LAYOUTS 4
// Layouts are numbered from 1.
#define PYTHON_NONE 0
#define PYTHON_ANY 0xff  // the process is not known yet

// Offsets in bytes, each below 256, named for the structure and its field.
struct python_layout {
  __u8 thread_id;      // PyThreadState
  __u8 thread_cframe;  // _PyCFrame lives on the C stack, one for each call of the interpreter
  __u8 cframe_frame;
  __u8 cframe_previous;
  __u8 frame_code;  // _PyInterpreterFrame
  __u8 frame_previous;
  __u8 frame_instruction;
  __u8 frame_entry;     // the last field that is read: a byte that holds `entry_mark` in the
  __u8 entry_mark;      // outermost frame of a call of the interpreter
  bool entry_is_dummy;  // and that frame runs none of the program's code
  __u8 code_first_line;
  __u8 code_file;
  __u8 code_name;
  __u8 code_lines;
  __u8 code_instructions;
  __u8 object_length;  // of a string, of bytes, and of code in units of two bytes
  __u8 string_state;
  __u8 ascii_text;
  __u8 other_text;
  __u8 bytes_data;
};
