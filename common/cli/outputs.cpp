#include "cli/outputs.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/files.h"
#include "base/messages.h"
#include "base/output_file.h"
#include "model/quality.h"
#include "record/folded_writer.h"
#include "record/pprof_writer.h"
#include "render/flame_graph.h"
#include "render/html_report.h"
#include "render/json.h"
#include "render/text.h"

namespace tracelet {

struct Format {
  std::string_view extension;
  std::string (*render)(const Report&, const PathStyle&);
  bool needs_stacks = false;
  bool appends = false;
};

struct Outputs::File {
  std::string path;
  const Format* format;
  Fd written;
};

namespace {

template <auto Render>
std::string render_profile(const Report& report, const PathStyle& style) {
  return Render(report.profile.value(), style);
}

std::string render_text(const Report& report, const PathStyle& style) {
  return report.text ? *report.text : render_profile<stack_listing>(report, style);
}

std::string render_folded(const Report& report, const PathStyle& style) {
  if (!report.before) return render_profile<folded_text>(report, style);
  return folded_difference(*report.before, report.profile.value(), report.before_scale, style);
}

std::string render_svg(const Report& report, const PathStyle& style) {
  if (!report.before) return render_profile<flame_graph_svg>(report, style);
  return differential_flame_graph_svg(*report.before, report.profile.value(), report.before_scale,
                                      style);
}

std::string render_pprof(const Report& report, const PathStyle& /*style*/) {
  return pprof_bytes(report.profile.value());
}

constexpr std::array kFormats{
    Format{.extension = ".html", .render = render_profile<html_report>, .needs_stacks = true},
    Format{.extension = ".folded", .render = render_folded, .needs_stacks = true, .appends = true},
    Format{.extension = ".json", .render = json_line, .appends = true},
    Format{.extension = ".pb.gz", .render = render_pprof, .needs_stacks = true},
    Format{.extension = ".svg", .render = render_svg, .needs_stacks = true},
    Format{.extension = ".txt", .render = render_text, .appends = true},
};

bool suits(const Format& format, ReportKind kind) {
  return !format.needs_stacks || kind == ReportKind::stacks;
}

std::string extension_list(ReportKind kind) {
  std::string list;
  for (const Format& format : kFormats) {
    if (suits(format, kind)) list += (list.empty() ? "" : ", ") + std::string(format.extension);
  }
  return list;
}

const Format* format_of(const std::string& path, ReportKind kind) {
  for (const Format& format : kFormats) {
    if (path.ends_with(format.extension) && suits(format, kind)) return &format;
  }
  throw usage_error("this tool has no output format for the name '" + path + "'",
                    "End the name with one of " + extension_list(kind) + ".");
}

}  // namespace

void add_output_options(Command& command, OutputOptions& options, ReportKind kind) {
  command.flag("--json", options.json, "Print JSON, one line a report");
  if (kind == ReportKind::stacks) {
    command.flag("-f,--folded", options.folded, "Print folded stacks, one line a stack");
    command.exclusive("--folded", "--json");
  }
  command.repeated(
      "-o,--output", "FILE", [&options](const std::string& path) { options.paths.push_back(path); },
      "Write to FILE, not stdout: " + extension_list(kind));
}

bool write_stdout(std::string_view text) {
  if (write_all(STDOUT_FILENO, text)) return true;
  if (errno == EPIPE) return false;
  throw errno_error("cannot write the report to stdout", "Redirect it elsewhere, or use -o FILE.");
}

Outputs::Outputs(const OutputOptions& options, ReportKind kind)
    : style_(options.style),
      stdout_format_(format_of(options.json     ? ".json"
                               : options.folded ? ".folded"
                                                : ".txt",
                               kind)) {
  for (const std::string& path : options.paths) {
    files_.push_back({path, format_of(path, kind)});
    check_writable(path);
  }
}

Outputs::~Outputs() = default;

bool Outputs::has(std::string_view extension) const {
  if (files_.empty()) return stdout_format_->extension == extension;
  return std::ranges::any_of(
      files_, [extension](const File& file) { return file.format->extension == extension; });
}

bool Outputs::write(const Report& report) {
  if (!write_silently(report)) return false;
  tell_notes(report);
  return true;
}

bool Outputs::write_silently(const Report& report) {
  if (files_.empty() && !write_stdout(stdout_format_->render(report, style_))) return false;
  for (File& file : files_) {
    const std::string contents = file.format->render(report, style_);
    if (file.written && file.format->appends) {
      append_whole(file.written, file.path, contents);
    } else {
      file.written = replace_file(file.path, contents);
    }
  }
  return true;
}

void Outputs::tell_notes(const Report& report) {
  const auto tell_once = [this](const std::string& note) {
    // Notes with figures in them never repeat, and must not pile up in a long run.
    if (told_.size() > 1000) told_.clear();
    if (told_.insert(note).second) tell(note);
  };
  if (report.profile) {
    if (report.profile->sample_count() > 0) tell(Quality(*report.profile).summary());
    std::ranges::for_each(report.profile->info.notes, tell_once);
  }
  std::ranges::for_each(report.notes, tell_once);
}

}  // namespace tracelet
