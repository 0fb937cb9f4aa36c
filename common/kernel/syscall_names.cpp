#include "kernel/syscall_names.h"

#include <asm/unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <initializer_list>

#include "base/text.h"
#include "bpf/lib/syscall.h"

namespace tracelet {
namespace {

struct NumberedCall {
  uint32_t number;
  const char* name;
};
using NumberedCalls = std::initializer_list<NumberedCall>;

constexpr NumberedCalls kCalls64 = {
#include "syscalls_64.inc"
#ifdef __x86_64__
    {335, "uretprobe"},
    {336, "uprobe"},
#endif
};
constexpr NumberedCalls kCalls32 = {
#include "syscalls_32.inc"
};
// Newer than Debian 12's headers. These have one number on every architecture.
constexpr NumberedCalls kRecentCalls = {
    {451, "cachestat"},         {452, "fchmodat2"},        {453, "map_shadow_stack"},
    {454, "futex_wake"},        {455, "futex_wait"},       {456, "futex_requeue"},
    {457, "statmount"},         {458, "listmount"},        {459, "lsm_get_self_attr"},
    {460, "lsm_set_self_attr"}, {461, "lsm_list_modules"}, {462, "mseal"},
    {463, "setxattrat"},        {464, "getxattrat"},       {465, "listxattrat"},
    {466, "removexattrat"},     {467, "open_tree_attr"},   {468, "file_getattr"},
    {469, "file_setattr"},      {470, "listns"},           {471, "rseq_slice_yield"},
};

// One more than there are slots: the last is for calls that have none.
using SlotNames = std::array<std::string_view, SYSCALL_SLOTS + 1>;

const SlotNames& slot_names() {
  static const SlotNames names = [] {
    SlotNames table;
    const auto add = [&](NumberedCalls calls, uint64_t interface) {
      for (const auto [number, name] : calls) table.at(syscall_slot(interface | number)) = name;
    };
    add(kCalls64, 0);
    add(kRecentCalls, 0);
    add(kCalls32, SYSCALL_32_BIT);
    add(kRecentCalls, SYSCALL_32_BIT);
    table.back() = {};
    return table;
  }();
  return names;
}

}  // namespace

std::string syscall_name(uint64_t id) {
  const std::string_view name = slot_names().at(syscall_slot(id));
  return name.empty() ? "syscall_" + std::to_string(static_cast<int32_t>(id)) : std::string(name);
}

std::vector<uint64_t> syscall_ids(std::string_view name) {
  std::vector<uint64_t> ids;
  for (uint32_t slot = 0; slot < SYSCALL_SLOTS; ++slot) {
    if (syscall_name(syscall_in_slot(slot)) == name) ids.push_back(syscall_in_slot(slot));
  }
  return ids;
}

std::vector<std::string_view> syscall_names() {
  std::vector<std::string_view> names(slot_names().begin(), slot_names().begin() + SYSCALL_NUMBERS);
  std::erase(names, "");
  return names;
}

std::string errno_name(uint32_t code) {
  constexpr uint32_t kFirstPrivate = 512;
  constexpr std::array kPrivate{"ERESTARTSYS", "ERESTARTNOINTR", "ERESTARTNOHAND", "ENOIOCTLCMD",
                                "ERESTART_RESTARTBLOCK"};
  if (code - kFirstPrivate < kPrivate.size()) return kPrivate.at(code - kFirstPrivate);
  const char* const name = strerrorname_np(static_cast<int>(code));
  return name != nullptr ? name : "errno_" + std::to_string(code);
}

std::optional<uint32_t> parse_errno(std::string_view text) {
  const auto number = parse_integer<int>(text);
  for (int code = 1; code <= kMaxErrno; ++code) {
    const char* const name = strerrorname_np(code);
    if (number == code || (name != nullptr && text == name)) return code;
  }
  if (text == "EWOULDBLOCK") return EWOULDBLOCK;
  if (text == "ENOTSUP") return ENOTSUP;
  return std::nullopt;
}

}  // namespace tracelet
