#include "kernel/bpf_object.h"

#include <bpf/bpf.h>
#include <fmt/core.h>
#include <malloc.h>

#include <cstdarg>
#include <cstdio>
#include <string_view>

#include "base/error.h"
#include "base/files.h"
#include "kernel/kernel_btf.h"

namespace tracelet {
namespace {

constexpr const char* kKernelCure =
    "Tracelet needs Linux 6.1 or later; --verbose shows the kernel's reason.";

int print_bpf_log(libbpf_print_level /*level*/, const char* format, va_list arguments) {
  return std::vfprintf(stderr, format, arguments);
}

Error attach_error(const bpf_program* program) {
  const int code = errno;
  return errno_error(fmt::format("cannot attach to {}", bpf_program__section_name(program)),
                     kKernelCure, code);
}

// libbpf says only "No such process" of a hook that is not in the kernel's BTF.
void refuse_missing_hook(const bpf_object* object) {
  const KernelBtf kernel;
  bpf_program* program = nullptr;
  bpf_object__for_each_program(program, object) {
    const std::string_view section = bpf_program__section_name(program);
    const std::string hook(section.substr(section.find('/') + 1));
    if (bpf_program__autoload(program) && section.starts_with("tp_btf/") &&
        !kernel.has_tracepoint(hook)) {
      throw Error("this kernel has no tracepoint " + hook, kKernelCure);
    }
  }
}

}  // namespace

void set_bpf_log(bool verbose) { libbpf_set_print(verbose ? print_bpf_log : nullptr); }

bpf_map* BpfObject::map(const char* name) const {
  return bpf_object__find_map_by_name(*skeleton_.obj, name);
}

bpf_program* BpfObject::program(const char* name) const {
  return bpf_object__find_program_by_name(*skeleton_.obj, name);
}

void BpfObject::load() {
  const int result = bpf_object__load_skeleton(&skeleton_);
  malloc_trim(0);  // gives back the megabytes that the kernel's BTF took
  if (result == 0) return;
  if (result == -ESRCH) refuse_missing_hook(*skeleton_.obj);
  const bool too_large = result == -ENOMEM || result == -E2BIG;
  throw errno_error(
      "the kernel refused the BPF program",
      too_large ? "Lower the option that sizes its maps, or free some memory." : kKernelCure,
      -result);
}

void BpfObject::attach_hooks() {
  bpf_program* program = nullptr;
  bpf_object__for_each_program(program, *skeleton_.obj) {
    const std::string_view section = bpf_program__section_name(program);
    const bool names_hook =
        section.find('/') != std::string_view::npos && !section.starts_with("iter");
    if (names_hook && bpf_program__autoload(program)) keep(bpf_program__attach(program), program);
  }
}

void BpfObject::keep(bpf_link* link, const bpf_program* program) {
  if (link == nullptr) throw attach_error(program);
  links_.emplace_back(link);
}

Fd BpfObject::start_iterator(const bpf_program* program) {
  const Handle<bpf_link, bpf_link__destroy> link(bpf_program__attach_iter(program, nullptr));
  Fd output(link ? bpf_iter_create(bpf_link__fd(link.get())) : -1);
  if (!output) throw attach_error(program);
  return output;
}

std::string BpfObject::run_iterator(const bpf_program* program) {
  std::optional<std::string> output = read_all(start_iterator(program));
  if (!output) throw attach_error(program);
  return std::move(*output);
}

uint64_t BpfObject::skipped_runs() const {
  uint64_t skipped = 0;
  bpf_program* program = nullptr;
  bpf_object__for_each_program(program, *skeleton_.obj) {
    bpf_prog_info info{};
    uint32_t size = sizeof info;
    if (bpf_program__autoload(program))
      bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size);
    skipped += info.recursion_misses;
  }
  return skipped;
}

}  // namespace tracelet
