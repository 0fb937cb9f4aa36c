// A tree of plain values: the part of a report that becomes JSON.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

namespace tracelet {

struct Value;
using List = std::vector<Value>;
using Object = std::vector<std::pair<std::string, Value>>;  // keeps the order of its keys

// NOLINTBEGIN(google-explicit-constructor): values are written as literals.
struct Value {
  Value() = default;  // null
  Value(bool truth) : held(truth) {}
  template <typename Integer>
    requires std::is_integral_v<Integer>
  Value(Integer number)
      : held(std::conditional_t<std::is_signed_v<Integer>, int64_t, uint64_t>{number}) {}
  Value(double number) : held(number) {}
  Value(const char* text) : held(std::string(text)) {}
  Value(std::string_view text) : held(std::string(text)) {}
  Value(std::string text) : held(std::move(text)) {}
  Value(List list) : held(std::move(list)) {}
  Value(Object object) : held(std::move(object)) {}

  std::variant<std::monostate, bool, int64_t, uint64_t, double, std::string, List, Object> held;
};
// NOLINTEND(google-explicit-constructor)

}  // namespace tracelet
