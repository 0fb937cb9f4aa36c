// Reports as JSON, one line each.
#pragma once

#include <string>

#include "model/call_path.h"
#include "model/report.h"
#include "model/value.h"

namespace tracelet {

// Without a line end. Strings are made printable.
std::string json_text(const Value& value);

// The keys that every tool has, the tool's own, and a profile's stacks; with a line end.
std::string json_line(const Report& report, const PathStyle& style);

}  // namespace tracelet
