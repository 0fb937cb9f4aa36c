#include "record/perf_script_reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <ranges>

#include "base/text.h"
#include "base/units.h"
#include "record/frame_kind.h"
#include "record/limits.h"
#include "record/perf_script_syntax.h"
#include "symbols/demangle.h"

namespace tracelet {
namespace {

constexpr uint64_t kPerfSliceNs = 100 * kMillisecondNs;
// perf prints "(inlined)" in place of a module, before the frame that has it.
constexpr ModuleId kModuleOfCaller = UINT32_MAX;

// "cycles" also chooses "cycles:ppp".
bool is_perf_event(std::string_view event, const std::string& wanted) {
  return event == wanted || event.starts_with(wanted + ":");
}

class PerfScriptReader {
 public:
  PerfScriptReader(Lines& lines, const std::string& event) : lines_(lines), wanted_(event) {}

  Profile read() && {
    while (const auto line = lines_.next()) {
      // An editor may drop the last line ending, but then that line is a whole frame.
      if (lines_.is_unterminated() && !line->empty() && !line->ends_with(')')) {
        throw Error(lines_.place() + ": the text is truncated within this line",
                    "Run `perf script` again, or remove the last sample.");
      }
      if (!read_line(*line)) lines_.skip();
    }
    finish_sample();
    if (!profile_) throw other_events_.empty() ? lines_.no_stacks_error() : no_such_event_error();
    add_notes();
    return std::move(*profile_);
  }

 private:
  enum class State : uint8_t { between_samples, in_sample, in_other_event };

  bool read_line(std::string_view line) {
    if (line.empty()) {
      finish_sample();
      return true;
    }
    if (line.starts_with('\t')) return read_frame(line);
    if (line.starts_with('#')) return true;
    const PerfHeader header = parse_perf_header(line);
    if (!header.time_ns && line.starts_with(' ') && state_ != State::between_samples) {
      // An editor or a paste may have turned a frame's tab into spaces.
      if (read_source_line(line) || read_frame(line)) return true;
    }
    // perf prints every header with the same fields.
    const bool has_origin = header.tid != 0 || line.find(' ') == std::string_view::npos;
    if (!header.time_ns && (seen_time_ || !has_origin)) return false;
    finish_sample();
    // Options such as --show-mmap-events print records that are not samples.
    if (line.find(" PERF_RECORD_") == std::string_view::npos) start_sample(header);
    return true;
  }

  void start_sample(const PerfHeader& header) {
    seen_time_ |= header.time_ns.has_value();
    if (!profile_ && (wanted_.empty() || is_perf_event(header.event, wanted_))) begin(header);
    if (!profile_ || header.event != event_) {
      ++other_events_[std::string(header.event)];
      state_ = State::in_other_event;
      return;
    }
    state_ = State::in_sample;
    const StringId comm = profile_->intern_string(header.comm);
    key_ = {.pid = header.pid, .tid = header.tid, .comm = comm};
    if (header.pid == header.tid) key_.process = comm;
    weight_ = header.period.value_or(1);
    if (weight_ > INT64_MAX - total_) throw too_heavy_error(lines_.place());
    total_ += weight_;
    // Samples of different CPUs can be a little out of order.
    const uint64_t elapsed_ns = std::max(header.time_ns.value_or(0), start_ns_) - start_ns_;
    key_.slice = static_cast<uint32_t>(elapsed_ns / kPerfSliceNs);
    profile_->info.duration_ns = std::max(profile_->info.duration_ns, elapsed_ns);
    header_rest_ = header.rest;
  }

  void begin(const PerfHeader& first) {
    event_ = first.event;
    start_ns_ = first.time_ns.value_or(0);
    profile_.emplace(std::vector<ValueType>{{.name = event_.empty() ? "samples" : event_,
                                             .unit = first.period ? "events" : "samples"}});
    profile_->info.title = event_;
    profile_->info.knows_stack_ends = false;
    if (first.time_ns) profile_->info.slice_ns = kPerfSliceNs;
  }

  bool read_frame(std::string_view line) {
    const std::optional<PerfFrame> frame = parse_perf_frame(line);
    if (!frame) return false;
    // With `-F ip,sym` samples have no header.
    if (state_ == State::between_samples && !seen_time_ && event_.empty()) start_sample({});
    if (state_ != State::in_sample) return state_ == State::in_other_event;
    if (frames_.size() == kMaxStackDepth) throw too_deep_error(lines_.place());
    frames_.push_back(frame_of(*frame));
    return true;
  }

  bool read_source_line(std::string_view line) {
    const std::optional<PerfSourceLine> source = parse_perf_source_line(line);
    if (source && !frames_.empty()) {
      frames_.back().label.file = profile_->intern_string(source->file);
      frames_.back().label.line = source->line;
    }
    return source.has_value();
  }

  Frame frame_of(const PerfFrame& parsed) {
    if (parsed.module == "inlined") {
      return {.module = kModuleOfCaller, .label = {.function = function_of(parsed.symbol, "")}};
    }
    const std::string_view module = parsed.module == "[unknown]" ? "" : parsed.module;
    return {.kind = guess_frame_kind(module, parsed.address),
            .module = profile_->intern_module(module, ""),
            .label = {.function = function_of(parsed.symbol, module)}};
  }

  // Text does not say where a nameless function starts, so a module's nameless code is one box.
  StringId function_of(std::string_view symbol, std::string_view module) {
    if (symbol.empty() || symbol == "[unknown]") {
      if (module.starts_with('[')) return profile_->intern_string(module);
      return profile_->intern_string(
          fmt::format("[{}]", module.empty() ? "unknown" : base_name(module)));
    }
    const StringId spelled = profile_->intern_string(symbol);
    if (spelled >= demangled_.size()) demangled_.resize(spelled + 1);
    if (demangled_[spelled] == 0) {
      demangled_[spelled] = profile_->intern_string(demangled(std::string(symbol)));
    }
    return demangled_[spelled];
  }

  void finish_sample() {
    if (std::exchange(state_, State::between_samples) != State::in_sample) return;
    if (frames_.empty()) read_frame_in_header();
    Frame caller;
    for (Frame& frame : frames_ | std::views::reverse) {
      if (frame.module == kModuleOfCaller) {
        frame.kind = caller.kind;
        frame.module = caller.module;
      }
      caller = frame;
      key_.stack = profile_->push(key_.stack, profile_->intern_frame(frame));
    }
    frames_.clear();
    profile_->add(key_, 1, {&weight_, 1});
  }

  // Without `perf record -g`. The module tells a frame from a tracepoint's fields.
  void read_frame_in_header() {
    const std::optional<PerfFrame> frame = parse_perf_frame(header_rest_);
    if (frame && !frame->module.empty()) frames_.push_back(frame_of(*frame));
  }

  std::string other_events() const {
    std::string list;
    for (const auto& [event, count] : other_events_) {
      list += fmt::format("{}{} ({})", list.empty() ? "" : ", ", event, format_count(count));
    }
    return list;
  }

  Error no_such_event_error() const {
    return {fmt::format("{} has no event '{}'", lines_.name(), wanted_),
            fmt::format("It has samples of {}.", other_events())};
  }

  void add_notes() {
    std::vector<std::string>& notes = profile_->info.notes;
    if (!other_events_.empty()) {
      notes.push_back(fmt::format("Showing {} alone. Choose with --event to see the samples of {}.",
                                  event_, other_events()));
    }
    if (lines_.skipped_count() > 0) notes.push_back(lines_.skipped_note("a sample or a frame"));
  }

  Lines& lines_;
  const std::string& wanted_;
  std::optional<Profile> profile_;  // from the first sample of the chosen event
  std::string event_;
  std::map<std::string, uint64_t> other_events_;
  std::vector<StringId> demangled_;  // by the symbol as it is spelled
  uint64_t start_ns_ = 0;
  uint64_t total_ = 0;
  bool seen_time_ = false;

  State state_ = State::between_samples;
  SampleKey key_;
  uint64_t weight_ = 0;
  std::string header_rest_;
  std::vector<Frame> frames_;  // leaf first
};

}  // namespace

Profile read_perf_script(Lines& lines, const std::string& event) {
  return PerfScriptReader(lines, event).read();
}

}  // namespace tracelet
