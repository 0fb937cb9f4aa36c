// A user's way to pick out names: an exact name, or a regular expression.
#pragma once

#include <regex.h>

#include <memory>
#include <string>

namespace tracelet {

class NamePattern {
 public:
  // Text that is no regular expression, such as "operator[]", is looked for as it is.
  explicit NamePattern(std::string text);

  // Whether it is the name, or is found anywhere in it as an extended regular expression.
  bool matches(const std::string& name) const;
  const std::string& text() const { return text_; }

 private:
  std::string text_;
  std::shared_ptr<const regex_t> compiled_;
};

}  // namespace tracelet
