// An input as numbered lines of UTF-8, and the account of those that a reader could not use.
#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "record/input.h"

namespace tracelet {

class Lines {
 public:
  explicit Lines(Input& input);

  // The text's first block, for telling formats apart. Valid until next() is called.
  std::string_view head() const { return text_; }

  // Without its line ending and trailing blanks. Valid until the next call.
  std::optional<std::string_view> next();

  // Whether the last line given had no line ending.
  bool is_unterminated() const { return unterminated_; }

  const std::string& name() const { return input_.name(); }
  // "out.folded, line 12"
  std::string place() const;

  // Records the current line as malformed.
  void skip();
  uint64_t skipped_count() const { return skipped_count_; }
  // "Skipped 2 malformed lines of out.folded (not `expected`): lines 1, 8."
  std::string skipped_note(std::string_view expected) const;
  // Says why the input held nothing to read.
  Error no_stacks_error() const;

 private:
  bool fill();
  void decode();

  Input& input_;
  std::optional<std::endian> utf16_order_;
  std::string text_;
  size_t start_ = 0;
  char line_end_ = '\n';
  bool unterminated_ = false;
  uint64_t number_ = 0;
  uint64_t skipped_count_ = 0;
  std::vector<uint64_t> first_skipped_;
};

}  // namespace tracelet
