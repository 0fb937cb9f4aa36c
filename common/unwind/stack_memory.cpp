#include "unwind/stack_memory.h"

#include <fmt/core.h>
#include <sys/uio.h>

#include <cstring>

#include "base/files.h"
#include "base/text.h"
#include "process/proc_files.h"

namespace tracelet {

void StackMemory::add(Address start, std::string_view bytes) {
  const auto last = pieces_.rbegin();
  const bool continues = last != pieces_.rend() && last->first + last->second.size() == start;
  (continues ? last->second : pieces_[start]).append(bytes);
}

std::optional<uint64_t> StackMemory::word(Address address) {
  uint64_t value = 0;
  if (auto piece = pieces_.upper_bound(address); piece != pieces_.begin()) {
    const auto& [start, bytes] = *--piece;
    if (bytes.size() >= sizeof value && address - start <= bytes.size() - sizeof value) {
      std::memcpy(&value, &bytes[address - start], sizeof value);
      return value;
    }
  }
  const iovec local{&value, sizeof value};
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const iovec remote{reinterpret_cast<void*>(address.value), sizeof value};
  if (live_tid_ != 0 &&
      process_vm_readv(static_cast<pid_t>(live_tid_), &local, 1, &remote, 1, 0) == sizeof value) {
    return value;
  }
  ran_out_ |= cut_.value != 0 && cut_ < address + sizeof value;
  return std::nullopt;
}

// The file reads "running", or ends with the stack pointer and the pc.
bool is_blocked_at(uint32_t tid, Address stack_pointer) {
  const std::string state = read_file(proc_path(tid, "syscall")).value_or("");
  const std::vector<std::string_view> words = split(state, ' ');
  return words.size() >= 3 && words[words.size() - 2] == fmt::format("{:#x}", stack_pointer.value);
}

}  // namespace tracelet
