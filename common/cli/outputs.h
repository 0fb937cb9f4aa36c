// Where reports go: stdout or the files of -o, each in the format that its name asks for.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/handles.h"
#include "cli/command.h"
#include "model/call_path.h"
#include "model/report.h"

namespace tracelet {

// Only reports that carry a profile can be written in the stack formats.
enum class ReportKind : uint8_t { counters, stacks };

struct OutputOptions {
  bool json = false;
  bool folded = false;
  std::vector<std::string> paths;
  PathStyle style;

  // Whether stdout is for a program to read, so that nothing else may be written there.
  bool stdout_is_parsed() const { return json || folded; }
};

// --json and -o, and for stacks -f.
void add_output_options(Command& command, OutputOptions& options, ReportKind kind);

// False if the reader has gone away, as `head` does; throws on any other failure.
bool write_stdout(std::string_view text);

struct Format;

class Outputs {
 public:
  // Refuses an unknown extension or an unwritable path.
  Outputs(const OutputOptions& options, ReportKind kind);

  // Whether any report will be written in this format, stdout's included.
  bool has(std::string_view extension) const;

  // Writes the report, then its quality summary and any new notes to stderr. A later report is
  // appended to a file of lines and replaces any other. False once stdout has no reader.
  bool write(const Report& report);
  // The two halves of write().
  bool write_silently(const Report& report);
  void tell_notes(const Report& report);

 private:
  struct File {
    std::string path;
    const Format* format;
    Fd written;
  };

  PathStyle style_;
  const Format* stdout_format_;
  std::vector<File> files_;
  std::set<std::string> told_;
};

}  // namespace tracelet
