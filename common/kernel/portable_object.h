// The loader's side of the portable build of a BPF object. See bpf/lib/builds.bpf.h.
#pragma once

#include <bpf/libbpf.h>

#include <functional>
#include <string_view>

#include "base/handles.h"

struct portable_state;

namespace tracelet {

// Puts the portable object, given as gzip data, in the place of an open skeleton's own. The maps
// that it lacks become null.
void open_portable_object(bpf_object_skeleton& skeleton, std::string_view compressed);

// Before the object is loaded: sizes its map of threads, and has all maps allocated in advance.
void prepare_portable_maps(bpf_object* object);

// A portable object that has been loaded.
class PortableObject {
 public:
  // Throws if it was loaded with another kernel's BTF.
  explicit PortableObject(const bpf_object* object);

  // Does the work of a task iterator. `take` is given each task's output.
  void visit_tasks(const bpf_program* program,
                   const std::function<void(std::string_view)>& take) const;

  bool has_refused_thread() const;

 private:
  portable_state& state() const;

  MappedMemory state_;
};

}  // namespace tracelet
