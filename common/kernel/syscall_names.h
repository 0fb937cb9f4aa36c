// The names of system calls and of their errors. An ID is as bpf/lib/syscall.h defines it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tracelet {

// "syscall_9999" for a number without a name.
std::string syscall_name(uint64_t id);

// The IDs with this name in the 64-bit and 32-bit interfaces; none for an unknown name.
std::vector<uint64_t> syscall_ids(std::string_view name);

// Those of the 64-bit interface, in the order of their numbers.
std::vector<std::string_view> syscall_names();

inline constexpr int kMaxErrno = 4095;

// "ENOENT"; "ERESTARTSYS" and the kernel's other private codes too; else "errno_600".
std::string errno_name(uint32_t code);

// "ENOENT" or "2".
std::optional<uint32_t> parse_errno(std::string_view text);

}  // namespace tracelet
