// Rows and columns, described once for both the text report and JSON.
#pragma once

#include <string>
#include <vector>

#include "model/value.h"

namespace tracelet {

struct Column {
  enum class Align : uint8_t { left, right };

  std::string key;      // in JSON; empty for a column that only the text has
  std::string heading;  // in text; empty for a column that only JSON has
  int width = 0;        // in text, at least
  Align align = Align::right;
  // The text shows a number divided by `divisor`, with this many decimals; JSON has it as it is.
  double divisor = 1;
  int decimals = 0;
};

struct Table {
  std::vector<Column> columns;
  std::vector<List> rows;  // a value for each column

  // An object for each row.
  List objects() const;
};

}  // namespace tracelet
