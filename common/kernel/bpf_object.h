// Loads a BPF object, attaches its programs and runs its iterators.
#pragma once

#include <bpf/libbpf.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/handles.h"
#include "kernel/portable_object.h"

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

  // Runs an iterator over all tasks. `take` is given what the program writes, piece by piece.
  void visit_tasks(const bpf_program* program,
                   const std::function<void(std::string_view)>& take) const;
  std::string run_iterator(const bpf_program* program) const;

  // Whether a thread has found no room for its state, on a kernel without task storage.
  bool has_refused_thread() const { return portable_ && portable_->has_refused_thread(); }

  // Events that the kernel skipped because the program was already running on that CPU.
  uint64_t skipped_runs() const;

 private:
  bpf_object_skeleton& skeleton_;
  std::optional<PortableObject> portable_;
  std::vector<Handle<bpf_link, bpf_link__destroy>> links_;
};

}  // namespace tracelet
