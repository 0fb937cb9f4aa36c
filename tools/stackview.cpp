// stackview: what a recording says.
#include <unistd.h>

#include "analysis/merge.h"
#include "cli/command.h"
#include "cli/outputs.h"
#include "cli/views.h"
#include "model/quality.h"
#include "record/recording.h"

namespace tracelet {
namespace {

struct StackviewOptions {
  std::vector<std::string> paths;
  std::string event;
  ViewOptions view;
  SampleFilter filter;
  OutputOptions output;
  bool stdio = false;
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
  command.group("Output");
  command.flag("--stdio", options.stdio, "Print text, even on a terminal");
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
    throw usage_error("no file to read",
                      "Name a recording, or pipe one in: perf script | stackview");
  }
  options.paths.emplace_back("-");
}

Profile load(std::span<const std::string> paths, const StackviewOptions& options,
             Progress& progress) {
  Profile profile = read_recordings(paths, options.event, progress);
  if (options.filter.keeps_all()) return profile;
  return filtered(profile, options.filter);
}

Report report_of(Profile profile) {
  Report report{.tool = "stackview",
                .start_unix_ns = profile.info.start_unix_ns,
                .duration_ns = profile.info.duration_ns,
                .lost = Quality(profile).lost()};
  if (profile.sample_count() == 0) report.notes.emplace_back("There are no samples to show.");
  report.profile = std::move(profile);
  return report;
}

Report chosen_report(const StackviewOptions& options, const Outputs& outputs) {
  Progress progress;
  const std::span<const std::string> paths = options.paths;
  const ViewOptions& view = options.view;
  Report report = report_of(load(view.diff ? paths.last(1) : paths, options, progress));
  if (view.diff) {
    Profile before = load(paths.first(1), options, progress);
    match_weights(before, report.profile.value(), paths.back());
    add_difference_view(report, std::move(before), view, outputs);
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
    Outputs outputs(options.output, ReportKind::stacks);
    check_inputs(options, outputs);
    outputs.write(chosen_report(options, outputs));
    return 0;
  });
}

}  // namespace tracelet
