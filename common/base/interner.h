// A set that numbers its members in order of arrival.
#pragma once

#include <cstdint>
#include <cstring>
#include <functional>
#include <string_view>
#include <type_traits>
#include <vector>

namespace tracelet {

// Hashes and compares a struct without padding by its bytes.
struct Bytewise {
  template <typename T>
  static std::string_view bytes(const T& value) {
    static_assert(std::has_unique_object_representations_v<T>);
    return {reinterpret_cast<const char*>(&value), sizeof value};
  }
  template <typename T>
  size_t operator()(const T& value) const {
    return std::hash<std::string_view>()(bytes(value));
  }
  template <typename T>
  bool operator()(const T& left, const T& right) const {
    return bytes(left) == bytes(right);
  }
};

// Open addressing over a vector of members: 8 to 16 bytes each beside the member itself, where a
// node-based map takes 40 or more.
template <typename T, typename Hash = Bytewise, typename Equal = Bytewise>
class Interner {
 public:
  // The member's number; it equals the earlier size() if the member is new.
  template <typename Key>
  uint32_t intern(const Key& key) {
    if (members_.size() * 2 >= slots_.size()) grow();
    uint32_t& slot = slot_of(key);
    if (slot == kEmpty) {
      slot = size();
      members_.emplace_back(key);
    }
    return slot;
  }

  const T& operator[](uint32_t number) const { return members_[number]; }
  uint32_t size() const { return static_cast<uint32_t>(members_.size()); }
  const std::vector<T>& members() const { return members_; }

 private:
  static constexpr uint32_t kEmpty = UINT32_MAX;

  template <typename Key>
  uint32_t& slot_of(const Key& key) {
    const size_t mask = slots_.size() - 1;
    size_t at = Hash()(key) & mask;
    while (slots_[at] != kEmpty && !Equal()(members_[slots_[at]], key)) at = (at + 1) & mask;
    return slots_[at];
  }

  void grow() {
    slots_.assign(slots_.empty() ? 16 : slots_.size() * 2, kEmpty);
    for (uint32_t number = 0; number < size(); ++number) slot_of(members_[number]) = number;
  }

  std::vector<T> members_;
  std::vector<uint32_t> slots_;
};

}  // namespace tracelet
