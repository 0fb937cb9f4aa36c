// Which files hold a CPython interpreter, and of which version.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>

#include "bpf/lib/python_layout.h"
#include "process/process_table.h"

namespace tracelet {

struct PythonRuntime {
  std::string version;            // "3.11", or "before 3.11"
  uint32_t layout = PYTHON_NONE;  // its number, if the version is in the table
  FileOffset interpreter_start;   // of the function that runs Python frames
  FileOffset interpreter_end;
};

class PythonRuntimes {
 public:
  // Null for any other file. References last as long as the module.
  const PythonRuntime* in(const CodeModule& module);
  // The number of the layout for a process with this code, or PYTHON_NONE.
  uint32_t layout_for(const CodeLayout& process);
  void forget_module(uint16_t number) { by_module_.erase(number); }

 private:
  std::unordered_map<uint16_t, std::optional<PythonRuntime>> by_module_;
};

}  // namespace tracelet
