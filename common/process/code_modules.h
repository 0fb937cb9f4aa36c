// The files that traced processes run, each opened once and kept open, so that exit, deletion,
// replacement and mount namespaces make no difference later.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <tuple>

#include "base/handles.h"
#include "elf/elf_file.h"
#include "process/address_space.h"
#include "symbols/symbolizer.h"

namespace tracelet {

struct CodeModule {
  uint16_t number = 0;  // in frames; 0 for memory that holds no known code
  SourceId source = 0;
  bool is_generated = false;            // frames in it are addresses, not file offsets
  std::shared_ptr<const ElfFile> file;  // null if it is generated, or could not be read
};

// Through whom a process's files can be reached: it may have exited, or its main thread may have.
struct ProcessAccess {
  uint32_t pid = 0;
  uint32_t tid = 0;
  uint32_t parent_pid = 0;
};

class CodeModules {
 public:
  explicit CodeModules(Symbolizer& symbolizer) : symbolizer_(symbolizer) {}

  // The module of a mapped file or of the vDSO. References stay valid.
  const CodeModule& of_file(const CodeMapping& mapping, const ProcessAccess& process);
  // A new module for the generated code of one process.
  const CodeModule& of_generated_code(const ProcessAccess& process);

  const CodeModule& operator[](uint16_t number) const { return modules_.at(number); }
  // Whether the 65,535 numbers have run out, so that newer files go unnamed.
  bool is_full() const { return modules_.size() > UINT16_MAX; }

  bool missed_a_file() const { return missed_a_file_; }

 private:
  struct KnownFile {
    uint16_t number = 0;
    int64_t modified_ns = 0;  // a file can be overwritten in place between two runs of it
    uint32_t failed_pid = 0;  // if unreadable, it is worth another try through another process
  };

  const CodeModule& add(CodeModule module);
  const CodeModule& of_vdso(const CodeMapping& mapping);
  std::shared_ptr<const Fd> root_of(uint32_t tid);
  std::pair<Fd, std::shared_ptr<const Fd>> open_mapped(const CodeMapping& mapping,
                                                       const ProcessAccess& process);

  Symbolizer& symbolizer_;
  std::deque<CodeModule> modules_{1};
  std::map<FileIdentity, KnownFile> files_;
  std::map<bool, uint16_t> vdsos_;  // by whether it is the 32-bit one
  std::map<std::tuple<uint64_t, uint64_t, uint64_t>, std::weak_ptr<const Fd>> roots_;
  bool missed_a_file_ = false;
};

}  // namespace tracelet
