// Where a stream of lines goes. A reader that stalls holds up the lines, and not the trace's loop.
#pragma once

#include <string>

#include "base/handles.h"

namespace tracelet {

class LineSink {
 public:
  // An empty path stands for stdout.
  LineSink(std::string path, bool is_json);

  bool is_json() const { return is_json_; }
  bool has_reader() const { return has_reader_; }
  // Whole lines are appended here.
  std::string& pending() { return pending_; }

  // False if lines are left because the reader took nothing for `patience_ms`.
  bool flush(int patience_ms);

 private:
  std::string path_;
  Fd file_;
  bool is_json_;
  bool may_block_ = false;
  bool has_reader_ = true;
  std::string pending_;
};

}  // namespace tracelet
