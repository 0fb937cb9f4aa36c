// The kernel's types, and which hooks it has, so that a loader can choose among its programs.
#pragma once

#include <bpf/btf.h>

#include <functional>
#include <string>
#include <string_view>

#include "base/handles.h"

namespace tracelet {

// Holds some 6 MB, and libbpf reads a copy of its own: let it go before a program is loaded.
class KernelBtf {
 public:
  // From the file that use_btf_file() was given, or else from the kernel. Throws if it has none.
  KernelBtf();

  btf* types() const { return types_.get(); }

  bool has_tracepoint(const std::string& name) const;
  // False of a function that has been renamed, or inlined into all its callers.
  bool has_function(const std::string& name) const;

 private:
  Handle<btf, btf__free> types_;
};

// Whether a program with this section can be attached: "tp_btf/rss_stat" or "fexit/filemap_read".
// It reads the BTF only once it is asked about a function, and throws if the kernel has none.
std::function<bool(std::string_view)> kernel_hook_test();

inline constexpr const char* kNoBtfCure =
    "Give this kernel's BTF with --btf FILE, mount /sys, or use a kernel built with "
    "CONFIG_DEBUG_INFO_BTF=y.";

}  // namespace tracelet
