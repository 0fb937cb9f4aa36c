#include "unwind/python_versions.h"

#include <array>

namespace tracelet {
namespace {

// For x86-64 and arm64 alike. docs/python.md says how to add a version.
constexpr std::array kPythonVersions{
    PythonVersion{3,
                  11,
                  {.thread_id = 152,
                   .thread_cframe = 56,
                   .cframe_frame = 8,
                   .cframe_previous = 16,
                   .frame_code = 32,
                   .frame_previous = 48,
                   .frame_instruction = 56,
                   .frame_entry = 68,  // is_entry
                   .entry_mark = 1,
                   .entry_is_dummy = false,
                   .code_first_line = 72,
                   .code_file = 112,
                   .code_name = 128,
                   .code_lines = 136,
                   .code_instructions = 184,
                   .object_length = 16,
                   .string_state = 32,
                   .ascii_text = 48,
                   .other_text = 72,
                   .bytes_data = 32}},
    PythonVersion{3,
                  12,
                  {.thread_id = 136,
                   .thread_cframe = 56,
                   .cframe_frame = 0,
                   .cframe_previous = 8,
                   .frame_code = 0,
                   .frame_previous = 8,
                   .frame_instruction = 56,
                   .frame_entry = 70,  // owner
                   .entry_mark = 3,    // FRAME_OWNED_BY_CSTACK
                   .entry_is_dummy = true,
                   .code_first_line = 68,
                   .code_file = 112,
                   .code_name = 128,
                   .code_lines = 136,
                   .code_instructions = 192,
                   .object_length = 16,
                   .string_state = 32,
                   .ascii_text = 40,
                   .other_text = 56,
                   .bytes_data = 32}},
};
static_assert(kPythonVersions.size() <= PYTHON_MAX_LAYOUTS);

}  // namespace

std::span<const PythonVersion> python_versions() { return kPythonVersions; }

}  // namespace tracelet
