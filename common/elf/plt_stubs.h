// Which function each PLT stub leads to, on x86-64 and arm64. Stubs have no symbols of their own.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "elf/elf_file.h"
#include "elf/function_ranges.h"

namespace tracelet {

struct PltStub {
  FunctionRange range;
  std::string target;   // mangled; empty if the stub leads to an ifunc of the same file
  ElfAddress resolver;  // that ifunc's
};

class PltStubs {
 public:
  explicit PltStubs(std::shared_ptr<const ElfFile> file) : file_(std::move(file)) {}

  std::optional<PltStub> find(ElfAddress address);

 private:
  struct Binding {
    const Section* symbols;
    uint64_t symbol;  // an index into them, or 0
    ElfAddress addend;
  };

  using Bindings = std::map<ElfAddress, Binding>;  // by GOT slot

  Bindings read_bindings() const;
  std::string target_of(const Binding& binding) const;

  std::shared_ptr<const ElfFile> file_;
  std::optional<Bindings> bindings_;
};

}  // namespace tracelet
