// A read-only view of parsed JSON. A missing key or a wrong type throws, which fails the test.
#pragma once

#include <cstdint>
#include <memory>
#include <ostream>
#include <string>
#include <string_view>
#include <vector>

namespace tracelet::test {

class Json {
 public:
  // Strict: exactly one value, in valid UTF-8.
  static Json parse(std::string_view text);
  static std::vector<Json> parse_lines(std::string_view text);

  Json operator[](std::string_view key) const;
  bool has(std::string_view key) const;
  bool is_null() const;
  int64_t integer() const;
  double number() const;
  bool boolean() const;
  std::string text() const;

  // These are for arrays. report["rows"].row("syscall", "read")["count"].integer()
  std::vector<Json> items() const;
  std::vector<Json> rows(std::string_view key, std::string_view value) const;
  // The only object whose `key` is this text, or this number written out.
  Json row(std::string_view key, std::string_view value) const;
  int64_t sum(std::string_view key) const;

  friend std::ostream& operator<<(std::ostream& stream, const Json& json);

 private:
  // A node of nlohmann's, whose header would add seconds to every test file.
  using Node = std::shared_ptr<const void>;
  explicit Json(Node node) : node_(std::move(node)) {}

  Node node_;
};

}  // namespace tracelet::test
