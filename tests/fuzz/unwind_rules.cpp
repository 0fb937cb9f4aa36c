// Any bytes as a file whose unwind table is wanted, and as code without CFI.
#include <elf.h>

#include <cstdint>
#include <cstdlib>
#include <string>

#include "unwind/code_analysis.h"
#include "unwind/file_rules.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace tracelet;
  const std::string bytes(reinterpret_cast<const char*>(data), size);
  for (const uint16_t machine : {EM_X86_64, EM_AARCH64}) {
    if (infer_rules(machine, bytes, {}).front().offset != 0) std::abort();
  }

  const auto file = ElfFile::from_memory(bytes);
  if (!file) return 0;
  FileRules rules(file);
  FileOffset offset;
  for (int row = 0; row < 2000 && offset.value < UINT32_MAX; ++row) {
    const FileOffset end = rules.span_at(offset).end;
    if (end <= offset) std::abort();  // the table would never be finished
    offset = end;
  }
  return 0;
}
