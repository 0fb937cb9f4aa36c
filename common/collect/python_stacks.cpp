#include "collect/python_stacks.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "elf/byte_reader.h"
#include "model/quality.h"
#include "unwind/python_versions.h"

namespace tracelet {
namespace {

std::string decoded(const python_text& text) {
  const std::string_view bytes(reinterpret_cast<const char*>(text.bytes), PYTHON_TEXT_BYTES);
  return (text.is_cut != 0 ? "..." : "") +
         utf8_of_code_points(bytes.substr(0, text.size_bytes), text.character_bytes);
}

// The first native frame from `from` on whose part of the stack holds the address, or else one past
// the last. Unlike names, this holds where the compiler has split the interpreter's function.
uint32_t frame_holding(uint32_t address, std::span<const uint32_t> stack_pointers, uint32_t from) {
  // The leap from a signal's own stack is no frame.
  constexpr uint32_t kLargestFrameBytes = 64 << 10;
  for (uint32_t at = from; at + 1 < stack_pointers.size(); ++at) {
    const uint32_t frame_bytes = stack_pointers[at + 1] - stack_pointers[at];
    if (address - stack_pointers[at] < frame_bytes && frame_bytes <= kLargestFrameBytes) return at;
  }
  return stack_pointers.size();
}

uint64_t samples_with_unread_frames(const Profile& profile) {
  std::vector<bool> has_mark(profile.stack_count());
  for (StackId id = 1; id < profile.stack_count(); ++id) {
    const Frame& frame = profile.frame(profile.leaf(id));
    has_mark[id] = has_mark[profile.caller(id)] ||
                   (frame.kind == FrameKind::interpreted &&
                    profile.string(frame.label.function) == kUnreadPythonFrames);
  }
  uint64_t samples = 0;
  for (SampleId id = 0; id < profile.sample_count(); ++id) {
    if (has_mark[profile.key(id).stack]) samples += profile.count(id);
  }
  return samples;
}

std::string unknown_version_note(const std::string& version) {
  std::string known;
  for (const PythonVersion& entry : python_versions())
    known += fmt::format("{}{}.{}", known.empty() ? "" : ", ", entry.major, entry.minor);
  return fmt::format(
      "Python {} is shown by its native frames alone. Python functions are named in "
      "these versions: {}.",
      version, known);
}

}  // namespace

void PythonStacks::configure(stack_config& config) const {
  if (!is_enabled_) return;
  for (const PythonVersion& version : python_versions())
    config.python_layouts[config.python_layout_count++] = version.layout;
}

uint32_t PythonStacks::layout_for(const CodeLayout& process) {
  return is_enabled_ ? runtimes_.layout_for(process) : PYTHON_NONE;
}

// An iterator's frames may be read before their code, which then fills in the same object.
const std::shared_ptr<PythonCode>& PythonStacks::code_of(uint64_t id) {
  KnownCode& known = codes_[id];
  known.last_used = age_;
  return known.code;
}

void PythonStacks::read(const record_header& header, std::string_view record) {
  ByteReader reader(record, sizeof header);
  if (header.type == RECORD_PYTHON_CODE) {
    *code_of(header.stack) = {decoded(reader.read<python_text>()),
                              decoded(reader.read<python_text>()), reader.read<uint32_t>(),
                              std::string(reader.take(reader.read<uint32_t>()))};
    return;
  }
  Pending& pending = pending_[header.stack];
  pending.layout = reader.read<uint32_t>();
  pending.frames.resize(std::min<uint32_t>(reader.read<uint32_t>(), PYTHON_MAX_DEPTH));
  for (python_frame& frame : pending.frames) frame = reader.read<python_frame>();
  pending.stack_pointers.resize((record.size() - reader.position()) / sizeof(uint32_t));
  for (uint32_t& pointer : pending.stack_pointers) pointer = reader.read<uint32_t>();
}

void PythonStacks::check_guess(uint64_t id, const CodeLayout& process) {
  const auto pending = pending_.find(id);
  // If the process's files could not be read, the guess is all there is.
  const bool is_known = std::ranges::any_of(
      process.code, [](const PlacedCode& code) { return code.module->file != nullptr; });
  if (pending != pending_.end() && is_known && pending->second.layout != layout_for(process))
    pending_.erase(pending);
}

void PythonStacks::mark_unread(RawStack& stack) {
  for (auto at = static_cast<uint32_t>(stack.user.frames.size()); at-- > 0;) {
    const uint64_t frame = stack.user.frames[at];
    const PythonRuntime* const runtime =
        runtimes_.in(modules_[static_cast<uint16_t>(frame >> FRAME_MODULE_SHIFT)]);
    if (runtime == nullptr) continue;
    if (runtime->layout == PYTHON_NONE) {
      unknown_versions_.insert(runtime->version);
      return;
    }
    const FileOffset offset{frame & FRAME_POSITION_MASK};
    if (offset < runtime->interpreter_start || runtime->interpreter_end <= offset) continue;
    stack.python.push_back({code_of(PYTHON_CODE_UNREAD), PYTHON_CODE_UNREAD, 0, at});
    return;
  }
}

void PythonStacks::complete(uint64_t id, RawStack& stack) {
  std::vector<uint32_t> stack_pointers = std::exchange(stack.user.stack_pointers, {});
  const auto entry = pending_.extract(id);
  if (!entry) {
    if (is_enabled_) mark_unread(stack);
    return;
  }
  if (stack_pointers.empty()) stack_pointers = std::move(entry.mapped().stack_pointers);
  stack_pointers.resize(stack.user.frames.size());
  uint32_t host = 0;
  for (const python_frame& frame : entry.mapped().frames) {
    host = frame_holding(frame.cframe, stack_pointers, host);
    stack.python.push_back({code_of(frame.code), frame.code, frame.offset, host});
  }
}

void PythonStacks::add_notes(Profile& profile) {
  for (const std::string& version : std::exchange(unknown_versions_, {}))
    profile.info.notes.push_back(unknown_version_note(version));
  const uint64_t unread = codes_.empty() ? 0 : samples_with_unread_frames(profile);
  if (unread > 0) {
    profile.info.notes.push_back(fmt::format(
        "{} stands in {}: a call was just starting or ending, its memory was not resident, or it "
        "lay deeper than {} frames.",
        kUnreadPythonFrames, format_value(unread, "samples"), PYTHON_MAX_DEPTH - 1));
  }
}

void PythonStacks::forget_unused() {
  // Stacks keep their own code alive, and the kernel sends it again in each interval.
  std::erase_if(codes_, [this](const auto& entry) {
    return entry.second.last_used + 2 <= age_ && entry.second.code.use_count() == 1;
  });
  // Frames whose stack found no room in the ring buffer. A CPU has only one under way.
  constexpr size_t kMostPending = 8192;
  if (pending_.size() > kMostPending) pending_.clear();
  ++age_;
}

}  // namespace tracelet
