// The kinds of line that `perf script` prints, taken apart.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace tracelet {

// "COMM [PID/]TID [CPU] SECONDS: PERIOD EVENT: REST". `perf script -F` can drop any of the fields.
struct PerfHeader {
  std::string_view comm;
  uint32_t pid = 0;  // the TID, unless both were printed
  uint32_t tid = 0;
  std::optional<uint64_t> time_ns;
  std::optional<uint64_t> period;
  std::string_view event;
  std::string_view rest;  // a tracepoint's fields, or the only frame of a sample without a stack
};

// "ADDRESS SYMBOL+0xOFFSET (MODULE)"
struct PerfFrame {
  uint64_t address = 0;
  std::string_view symbol;
  std::string_view module;
};

// "FILE:LINE", which `-F +srcline` prints under a frame.
struct PerfSourceLine {
  std::string_view file;
  uint32_t line = 0;
};

// Nearly any text passes as a header that has neither a time nor an event.
PerfHeader parse_perf_header(std::string_view line);
std::optional<PerfFrame> parse_perf_frame(std::string_view line);
std::optional<PerfSourceLine> parse_perf_source_line(std::string_view line);

// Judges by a text's first lines.
bool looks_like_perf_script(std::string_view head);

}  // namespace tracelet
