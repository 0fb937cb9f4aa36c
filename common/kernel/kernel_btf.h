// Says which hooks the running kernel has, so that a loader can choose among its programs.
#pragma once

#include <bpf/btf.h>

#include <string>
#include <string_view>

#include "base/handles.h"

namespace tracelet {

// Holds some 6 MB, and libbpf reads a copy of its own: let it go before a program is loaded.
class KernelBtf {
 public:
  // Throws if the kernel has no BTF.
  KernelBtf();

  btf* types() const { return types_.get(); }

  bool has_tracepoint(const std::string& name) const;
  // False of a function that has been renamed, or inlined into all its callers.
  bool has_function(const std::string& name) const;
  // By a program's section: "tp_btf/rss_stat" or "fexit/filemap_read".
  bool has_hook(std::string_view section) const;

 private:
  Handle<btf, btf__free> types_;
};

}  // namespace tracelet
