// Loads a BPF object, attaches its programs and runs its iterators.
#pragma once

#include <bpf/libbpf.h>

#include <cstdint>
#include <string>
#include <vector>

#include "base/handles.h"

namespace tracelet {

// Sends libbpf's log to stderr, or nowhere.
void set_bpf_log(bool verbose);

// Borrows the object from its skeleton, and owns the links.
class BpfObject {
 public:
  explicit BpfObject(bpf_object_skeleton& skeleton) : skeleton_(skeleton) {}

  // Null if the object has none of this name.
  bpf_map* map(const char* name) const;
  bpf_program* program(const char* name) const;

  void load();
  // Every loaded program whose section names its hook, in the order of the source.
  void attach_hooks();
  // Takes what a bpf_program__attach_*() call returned.
  void keep(bpf_link* link, const bpf_program* program);

  // Runs an iterator over all its objects. The descriptor yields what the program writes.
  static Fd start_iterator(const bpf_program* program);
  static std::string run_iterator(const bpf_program* program);

  // Events that the kernel skipped because the program was already running on that CPU.
  uint64_t skipped_runs() const;

 private:
  bpf_object_skeleton& skeleton_;
  std::vector<Handle<bpf_link, bpf_link__destroy>> links_;
};

}  // namespace tracelet
