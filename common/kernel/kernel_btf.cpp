#include "kernel/kernel_btf.h"

#include <memory>

#include "base/error.h"
#include "base/text.h"
#include "kernel/features.h"

namespace tracelet {

KernelBtf::KernelBtf()
    : types_(btf_file().empty() ? btf__load_vmlinux_btf()
                                : btf__parse(btf_file().c_str(), nullptr)) {
  if (!types_) throw errno_error("cannot read the kernel's BTF", kNoBtfCure);
}

bool KernelBtf::has_tracepoint(const std::string& name) const {
  return btf__find_by_name_kind(types_.get(), ("btf_trace_" + name).c_str(), BTF_KIND_TYPEDEF) > 0;
}

bool KernelBtf::has_function(const std::string& name) const {
  return btf__find_by_name_kind(types_.get(), name.c_str(), BTF_KIND_FUNC) > 0;
}

std::function<bool(std::string_view)> kernel_hook_test() {
  return [kernel = std::shared_ptr<KernelBtf>()](std::string_view section) mutable {
    const std::string hook(base_name(section));
    if (section.starts_with("tp_btf/")) return has_tracepoint(hook);
    if (!has_own_btf()) {
      throw Error(
          "a hook on the function " + hook + " needs the kernel's own BTF; a file will not do",
          "Use a kernel built with CONFIG_DEBUG_INFO_BTF=y, or one with tracepoints for "
          "this, as Linux 6.12 and later have.");
    }
    if (!kernel) kernel = std::make_shared<KernelBtf>();
    return kernel->has_function(hook);
  };
}

}  // namespace tracelet
