#include "cli/outputs.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/files.h"
#include "base/messages.h"
#include "base/output_file.h"
#include "base/units.h"
#include "cli/report_file.h"
#include "model/quality.h"
#include "record/folded_writer.h"
#include "record/pprof_writer.h"
#include "render/flame_graph.h"
#include "render/html_report.h"
#include "render/json.h"
#include "render/prometheus.h"
#include "render/text.h"

namespace tracelet {

struct Format {
  std::string_view extension;
  std::string (*render)(const Report&, const PathStyle&);  // null for metrics, which add up
  bool needs_stacks = false;
  bool appends = false;
};

struct Outputs::File {
  const Format* format;
  ReportFile place;
  // Metrics and series run unattended for months, and a full disk may have room again soon.
  bool outlasts_failure = false;
  // For .prom.
  std::optional<PrometheusTotals> totals;
  Fd claim;

  void write(const Report& report, const PathStyle& style) {
    if (totals) {
      std::ranges::for_each(totals->add(report, style), warn);
      claim = replace_claimed_file(place.path(), totals->text(), claim);
    } else if (format->appends) {
      place.append(report.start_unix_ns, format->render(report, style));
    } else {
      place.replace(report.start_unix_ns, format->render(report, style));
    }
  }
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
    Format{.extension = ".prom", .render = nullptr},
    Format{.extension = ".svg", .render = render_svg, .needs_stacks = true},
    Format{.extension = ".txt", .render = render_text, .appends = true},
};

bool suits(const Format& format, ReportKind kind, const OutputOptions& options) {
  if (format.render == nullptr) return options.traces && kind != ReportKind::stream;
  return !format.needs_stacks || kind == ReportKind::stacks;
}

std::string extension_list(ReportKind kind, const OutputOptions& options) {
  std::string list;
  for (const Format& format : kFormats) {
    if (suits(format, kind, options))
      list += (list.empty() ? "" : ", ") + std::string(format.extension);
  }
  return list;
}

const Format* format_of(const std::string& path, ReportKind kind, const OutputOptions& options) {
  for (const Format& format : kFormats) {
    if (path.ends_with(format.extension) && suits(format, kind, options)) return &format;
  }
  throw usage_error("this tool has no output format for the name '" + path + "'",
                    "End the name with one of " + extension_list(kind, options) + ".");
}

}  // namespace

bool OutputOptions::names_file(std::string_view extension) const {
  return std::ranges::any_of(
      paths, [extension](const std::string& path) { return path.ends_with(extension); });
}

void add_output_options(Command& command, OutputOptions& options, ReportKind kind) {
  command.flag("--json", options.json, "Print JSON, one line a report");
  if (kind == ReportKind::stacks) {
    command.flag("-f,--folded", options.folded, "Print folded stacks, one line a stack");
    command.exclusive("--folded", "--json");
  }
  command.repeated(
      "-o,--output", "FILE", [&options](const std::string& path) { options.paths.push_back(path); },
      "Write to FILE, not stdout: " + extension_list(kind, options));
  if (!options.traces) return;
  command.number<uint32_t>("--keep", "N", options.keep, {1, UINT32_MAX},
                           "Keep the newest N files of a name like cpu-%Y%m%dT%H%M%S.json");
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
                               kind, options)) {
  for (const std::string& path : options.paths) {
    const Format* const format = format_of(path, kind, options);
    File& file = files_.emplace_back(File{format, ReportFile(path, format->extension, options)});
    const bool is_metrics = format->render == nullptr;
    file.outlasts_failure = options.interval_ns > 0 && (is_metrics || file.place.is_dated());
    if (!is_metrics) continue;
    if (file.place.is_dated()) {
      throw usage_error("metrics go to one file that is kept current, and '" + path + "' is many",
                        "Take the time out of the name: node_exporter would read them all.");
    }
    check_unclaimed(file.place.path());
    const std::string name(base_name(file.place.path()));
    file.totals.emplace(name.substr(0, name.rfind('.')), options.interval_ns);
  }
  if (options.keep > 0 && !has_dated_file()) {
    throw usage_error("--keep has no series of files to keep",
                      "Give -o a name with the time in it, such as 'report-%Y%m%dT%H%M%S.json'.");
  }
}

Outputs::~Outputs() = default;

bool Outputs::has(std::string_view extension) const {
  if (files_.empty()) return stdout_format_->extension == extension;
  return std::ranges::any_of(
      files_, [extension](const File& file) { return file.format->extension == extension; });
}

bool Outputs::has_dated_file() const {
  return std::ranges::any_of(files_, [](const File& file) { return file.place.is_dated(); });
}

bool Outputs::write(const Report& report) {
  if (!write_silently(report)) return false;
  tell_notes(report);
  return true;
}

bool Outputs::write_silently(const Report& report) {
  if (files_.empty() && !write_stdout(stdout_format_->render(report, style_))) return false;
  for (File& file : files_) {
    try {
      file.write(report, style_);
    } catch (const Error& error) {
      if (!file.outlasts_failure) throw;
      ++failed_writes_;
      tell(report.tool + ": " + error.what());
      tell(error.cure() + " The trace goes on.");
    }
  }
  return true;
}

void Outputs::check_all_written() const {
  if (failed_writes_ == 0) return;
  throw Error(fmt::format("{} of the reports could not be written", format_count(failed_writes_)),
              "See the errors above.");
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
