#include "tests/support/json.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <stdexcept>

#include "base/text.h"

namespace tracelet::test {
namespace {

const nlohmann::json& value_of(const std::shared_ptr<const void>& node) {
  return *static_cast<const nlohmann::json*>(node.get());
}

void require(bool holds, std::string_view what, const nlohmann::json& value) {
  if (!holds) throw std::runtime_error(fmt::format("expected {} in {:.2000}", what, value.dump()));
}

}  // namespace

Json Json::parse(std::string_view text) {
  auto value = std::make_shared<nlohmann::json>(nlohmann::json::parse(text, nullptr, false));
  if (value->is_discarded()) throw std::runtime_error(fmt::format("not JSON: '{:.2000}'", text));
  return Json(std::move(value));
}

std::vector<Json> Json::parse_lines(std::string_view text) {
  std::vector<Json> values;
  for (const std::string_view line : split(text, '\n')) values.push_back(parse(line));
  return values;
}

Json Json::operator[](std::string_view key) const {
  require(has(key), fmt::format("the key '{}'", key), value_of(node_));
  return Json(Node(node_, &value_of(node_).at(key)));
}

bool Json::has(std::string_view key) const { return value_of(node_).contains(key); }

bool Json::is_null() const { return value_of(node_).is_null(); }

int64_t Json::integer() const {
  require(value_of(node_).is_number_integer(), "an integer", value_of(node_));
  return value_of(node_).get<int64_t>();
}

double Json::number() const { return value_of(node_).get<double>(); }

bool Json::boolean() const { return value_of(node_).get<bool>(); }

std::string Json::text() const { return value_of(node_).get<std::string>(); }

std::vector<Json> Json::items() const {
  require(value_of(node_).is_array(), "an array", value_of(node_));
  std::vector<Json> items;
  for (const nlohmann::json& item : value_of(node_)) items.push_back(Json(Node(node_, &item)));
  return items;
}

std::vector<Json> Json::rows(std::string_view key, std::string_view value) const {
  std::vector<Json> found = items();
  std::erase_if(found, [&](const Json& item) {
    const nlohmann::json& field = value_of(item[key].node_);
    return (field.is_string() ? field.get<std::string>() : field.dump()) != value;
  });
  return found;
}

Json Json::row(std::string_view key, std::string_view value) const {
  const std::vector<Json> found = rows(key, value);
  require(found.size() == 1, fmt::format("one row with {} '{}'", key, value), value_of(node_));
  return found.front();
}

int64_t Json::sum(std::string_view key) const {
  int64_t total = 0;
  for (const Json& item : items()) total += item[key].integer();
  return total;
}

std::ostream& operator<<(std::ostream& stream, const Json& json) {
  return stream << fmt::format("{:.4000}", value_of(json.node_).dump());
}

}  // namespace tracelet::test
