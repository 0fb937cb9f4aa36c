#include "unwind/python_runtimes.h"

#include <fmt/core.h>

#include "elf/byte_reader.h"
#include "elf/exported_symbol.h"
#include "unwind/python_versions.h"

namespace tracelet {
namespace {

// Extension modules need both symbols, so even a stripped interpreter exports them.
std::optional<PythonRuntime> recognise_python(const ElfFile& file) {
  const std::optional<Elf64_Sym> interpreter = exported_symbol(file, "_PyEval_EvalFrameDefault");
  if (!interpreter) return std::nullopt;
  const FileOffset start = file.offset_of({interpreter->st_value}).value_or(FileOffset());
  PythonRuntime runtime{"before 3.11", PYTHON_NONE, start, start + interpreter->st_size};
  const std::optional<Elf64_Sym> version = exported_symbol(file, "Py_Version");
  if (!version) return runtime;
  const auto number =
      ByteReader(file.bytes(ElfAddress{version->st_value}, sizeof(uint32_t))).read<uint32_t>();
  const uint32_t major = number >> 24;
  const uint32_t minor = number >> 16 & 0xff;
  runtime.version = fmt::format("{}.{}", major, minor);
  const std::span<const PythonVersion> known = python_versions();
  for (uint32_t at = 0; at < known.size(); ++at) {
    if (known[at].major == major && known[at].minor == minor) runtime.layout = at + 1;
  }
  return runtime;
}

}  // namespace

const PythonRuntime* PythonRuntimes::in(const CodeModule& module) {
  const auto [entry, is_new] = by_module_.try_emplace(module.number);
  std::optional<PythonRuntime>& runtime = entry->second;
  if (is_new && module.file) runtime = recognise_python(*module.file);
  return runtime ? &*runtime : nullptr;
}

uint32_t PythonRuntimes::layout_for(const CodeLayout& process) {
  for (const PlacedCode& code : process.code) {
    if (const PythonRuntime* const runtime = in(*code.module)) return runtime->layout;
  }
  return PYTHON_NONE;
}

}  // namespace tracelet
