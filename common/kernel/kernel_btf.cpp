#include "kernel/kernel_btf.h"

#include "base/error.h"
#include "base/text.h"

namespace tracelet {

KernelBtf::KernelBtf() : types_(btf__load_vmlinux_btf()) {
  if (types_) return;
  throw errno_error("cannot read the kernel's BTF",
                    "Mount /sys, or use a kernel built with CONFIG_DEBUG_INFO_BTF=y.");
}

bool KernelBtf::has_tracepoint(const std::string& name) const {
  return btf__find_by_name_kind(types_.get(), ("btf_trace_" + name).c_str(), BTF_KIND_TYPEDEF) > 0;
}

bool KernelBtf::has_function(const std::string& name) const {
  return btf__find_by_name_kind(types_.get(), name.c_str(), BTF_KIND_FUNC) > 0;
}

bool KernelBtf::has_hook(std::string_view section) const {
  const std::string hook(base_name(section));
  return section.starts_with("tp_btf/") ? has_tracepoint(hook) : has_function(hook);
}

}  // namespace tracelet
