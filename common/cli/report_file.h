// What one -o stands for: a file, or a series of files named for the time, of which --keep stay.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/handles.h"
#include "cli/dated_name.h"
#include "cli/outputs.h"

namespace tracelet {

// Every time here is that at which a report's interval began.
class ReportFile {
 public:
  // Refuses a path that cannot be written.
  ReportFile(const std::string& path, std::string_view extension, const OutputOptions& options);

  // For a name with a time in it, the pattern.
  const std::string& path() const { return path_; }
  bool is_dated() const { return name_.has_value(); }
  // Whether append() would begin a file.
  bool begins_file(uint64_t unix_ns) const;

  // Makes this the file's contents, or those of the next in the series, which overwrites none.
  void replace(uint64_t unix_ns, std::string_view contents);
  // Adds to the file that this run has begun, for as long as the time gives the same name.
  void append(uint64_t unix_ns, std::string_view contents);

 private:
  void add_to_series(uint64_t unix_ns, std::string_view contents);
  void remove_oldest() const;

  std::string path_;
  std::string folder_;  // empty, or ends in '/'
  std::optional<DatedName> name_;
  uint32_t keep_;

  Fd written_;
  std::string written_path_;
  uint64_t written_unix_ns_ = 0;
  uint32_t written_copy_ = 0;
  bool told_of_copies_ = false;
};

}  // namespace tracelet
