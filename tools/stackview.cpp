// stackview: what a recording says.
#include <unistd.h>

#include "analysis/merge.h"
#include "base/invocation.h"
#include "cli/browsing.h"
#include "cli/command.h"
#include "cli/name_options.h"
#include "cli/views.h"
#include "record/recording.h"
#include "symbols/symbolizer.h"

namespace tracelet {
namespace {

struct StackviewOptions {
  std::vector<std::string> paths;
  std::string event;
  ViewOptions view;
  SampleFilter filter;
  bool symbolize = false;
  NameOptions names;
  OutputOptions output;
};

void add_stackview_options(Command& command, StackviewOptions& options) {
  command.repeated(
      "FILE", "FILE...", [&options](const std::string& path) { options.paths.push_back(path); },
      "pprof, folded or `perf script` text; stdin if none or -");
  command.text("-e,--event", "NAME", options.event, "The event or sample type to weigh by");
  command.group("Views");
  add_view_options(command, options.view);
  command.group("Filters");
  add_filter_options(command, options.filter);
  command.group("Names");
  command.flag("--symbolize", options.symbolize, "Name frames from the files here, by build ID");
  add_name_options(command, options.names);
  command.group("Output");
  add_output_options(command, options.output, ReportKind::stacks);
  command.example("cpu.pb.gz", "browse a recording");
  command.example("cpu.pb.gz --callers malloc", "who calls malloc?");
  command.example("out.folded -o out.svg", "draw a flame graph");
  command.example("--diff old.pb.gz new.pb.gz", "what changed?");
}

void check_inputs(StackviewOptions& options, const Outputs& outputs) {
  if (options.view.diff && options.paths.size() != 2) {
    throw usage_error("--diff compares exactly two files", "Give them as: --diff BEFORE AFTER");
  }
  if (options.view.diff && (outputs.has(".html") || outputs.has(".pb.gz"))) {
    throw usage_error("a comparison cannot be written as .html or .pb.gz",
                      "Write it as .svg, .txt, .json or .folded.");
  }
  if (!options.paths.empty()) return;
  if (isatty(STDIN_FILENO) != 0) {
    throw usage_error("no file to read", "Name a recording, or pipe one in: perf script | " +
                                             tool_command("stackview"));
  }
  options.paths.emplace_back("-");
}

Profile load(std::span<const std::string> paths, const StackviewOptions& options,
             Progress& progress) {
  Profile profile = read_recordings(paths, options.event, progress);
  if (options.symbolize || options.names.debuginfod || !options.names.debug_dirs.empty()) {
    NameOptions names = options.names;
    names.lines = true;  // --lines only says whether they are shown
    progress.announce("Naming frames");
    Symbolizer(names).name_recorded_frames(profile);
  }
  if (options.filter.keeps_all()) return profile;
  return filtered(profile, options.filter);
}

Report chosen_report(const StackviewOptions& options, const Outputs& outputs, Progress& progress) {
  const std::span<const std::string> paths = options.paths;
  const ViewOptions& view = options.view;
  Report report = report_of(load(view.diff ? paths.last(1) : paths, options, progress));
  progress.announce("Making the report");
  if (view.diff) {
    Profile before = load(paths.first(1), options, progress);
    match_weights(before, report.profile.value(), paths.back());
    add_difference_view(report, std::move(before), view, outputs);
  } else if (!view.annotate.empty()) {
    add_annotation_view(report, view, options.names);
  } else if (view.shows_tree()) {
    add_tree_view(report, view, outputs);
  } else {
    add_flat_view(report, view, outputs);
  }
  return report;
}

}  // namespace

int stackview_main(int argc, char** argv) {
  Command command("stackview", "Report on, browse, compare and convert recorded stacks.");
  StackviewOptions options;
  add_stackview_options(command, options);
  return command.run(argc, argv, [&options] {
    options.output.style.lines = options.names.lines;
    Outputs outputs(options.output, ReportKind::stacks);
    check_inputs(options, outputs);
    Progress progress;
    if (should_browse(options.output, options.view)) {
      Profile profile = load(options.paths, options, progress);
      progress.clear();
      browse(std::move(profile), options.view, options.names);
      return 0;
    }
    const Report report = chosen_report(options, outputs, progress);
    if (options.output.paths.empty()) progress.clear();
    const bool was_read = outputs.write_silently(report);
    progress.clear();
    if (was_read) outputs.tell_notes(report);
    return 0;
  });
}

}  // namespace tracelet
