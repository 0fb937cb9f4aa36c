#include "symbols/naming.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "base/text.h"
#include "model/quality.h"

namespace tracelet {
namespace {

constexpr uint64_t kNotableOneIn = 20;
constexpr std::string_view kV8Interpreter = "Builtins_InterpreterEntryTrampoline";
constexpr size_t kMaxNotableModules = 5;
// Every whole stack begins in start-up code, whose names nobody misses: _start, __libc_start_main
// and __libc_start_call_main, or clone3 and start_thread.
constexpr size_t kStartUpFrames = 3;

}  // namespace

Naming::Naming(Profile& profile) : profile_(profile), is_unnamed_(profile.frame_count()) {
  for (FrameId id = 0; id < profile.frame_count(); ++id) is_unnamed_[id] = is_stand_in(id);
}

void Naming::name_native(FileNames& names, const std::vector<FrameId>& frames) {
  for (const FrameId id : frames) {
    const std::optional<ElfAddress> address =
        names.file().address_of({profile_.frame(id).position});
    if (!address) continue;
    CodeName code = names.at(*address);
    std::string& function = code.places.front().function;
    if (function.empty() && !profile_.locations(id).empty()) continue;
    is_unnamed_[id] = function.empty();
    has_v8_interpreter_ |= function == kV8Interpreter;
    const ElfAddress start = code.range ? code.range->start : *address;
    if (function.empty()) function = fmt::format("{}{:#x}", stand_in_prefix(id), start.value);
    set_places(id, code.places, code.range ? static_cast<uint32_t>(*address - start) : kNoOffset);
  }
}

void Naming::name_generated(JitNames& names, const std::vector<FrameId>& frames) {
  std::set<Address> addresses;
  for (const FrameId id : frames) addresses.insert({profile_.frame(id).position});
  const std::map<Address, JitFunction> functions = names.find(std::move(addresses));
  for (const FrameId id : frames) {
    const auto found = functions.find({profile_.frame(id).position});
    is_unnamed_[id] = found == functions.end();
    if (is_unnamed_[id]) {
      set_places(id, {{std::string(kJitStandIn)}}, kNoOffset);
    } else {
      const auto& [address, function] = *found;
      set_places(id, {{function.name}}, static_cast<uint32_t>(address - function.start));
    }
  }
  has_generated_code_ = true;
  note(names.advice_on_stacks());
  if (names.lacks_map_flag()) note(names.advice_on_names());
}

// An idle Node.js may have compiled nothing, so no perf map is sought and found missing.
void Naming::note_interpreted_javascript() {
  if (has_v8_interpreter_ && !has_generated_code_)
    note(fmt::format("JavaScript functions appear as {}. {}", kV8Interpreter, kNodeCure));
}

void Naming::forget_description(ModuleId module) {
  const std::string start = subject(module);
  std::erase_if(profile_.info.notes,
                [&](const std::string& old) { return old.starts_with(start); });
}

void Naming::note(const std::string& sentence) {
  std::vector<std::string>& notes = profile_.info.notes;
  if (!sentence.empty() && std::ranges::count(notes, sentence) == 0) notes.push_back(sentence);
}

std::vector<UnnamedWeight> Naming::notable() const {
  std::vector<UnnamedWeight> modules(profile_.module_count());
  std::vector<SampleId> last_counted(profile_.module_count(), UINT32_MAX);
  for (SampleId sample = 0; sample < profile_.sample_count(); ++sample) {
    const SampleKey& key = profile_.key(sample);
    std::vector<FrameId> frames = profile_.frames(key.stack);
    std::erase_if(frames, [&](FrameId id) { return profile_.frame(id).kind == FrameKind::kernel; });
    if (frames.empty()) continue;
    const size_t first =
        key.end == StackEnd::root ? std::min(kStartUpFrames, frames.size() - 1) : 0;
    for (const FrameId id : std::span(frames).subspan(first)) {
      const ModuleId module = profile_.frame(id).module;
      if (is_unnamed_[id] && std::exchange(last_counted[module], sample) != sample)
        modules[module] = {module, modules[module].weight + profile_.weight(sample)};
    }
  }
  const uint64_t least =
      std::max<uint64_t>((Quality(profile_).weight + kNotableOneIn - 1) / kNotableOneIn, 1);
  std::erase_if(modules, [&](const UnnamedWeight& module) { return module.weight < least; });
  std::ranges::stable_sort(modules, std::greater(), &UnnamedWeight::weight);
  modules.resize(std::min(modules.size(), kMaxNotableModules));
  return modules;
}

std::string Naming::subject(ModuleId id) const {
  const Module& module = profile_.module(id);
  const std::string& build_id = profile_.string(module.build_id);
  return fmt::format("{} ({})", profile_.string(module.path),
                     build_id.empty() ? "no build ID" : "build ID " + build_id);
}

std::string Naming::describe(const UnnamedWeight& unnamed) const {
  return fmt::format("{} has unnamed code in {} of the profile", subject(unnamed.module),
                     format_share(unnamed.weight, Quality(profile_).weight));
}

std::string Naming::stand_in_prefix(FrameId id) const {
  const Module& module = profile_.module(profile_.frame(id).module);
  return fmt::format("{}+", base_name(profile_.string(module.path)));
}

bool Naming::is_stand_in(FrameId id) const {
  const std::span<const Location> locations = profile_.locations(id);
  return locations.empty() ||
         profile_.string(locations.front().function).starts_with(stand_in_prefix(id) + "0x");
}

void Naming::set_places(FrameId id, const std::vector<SourcePlace>& places, uint32_t offset) {
  locations_.clear();
  for (const SourcePlace& place : places) {
    locations_.push_back({profile_.intern_string(place.function),
                          profile_.intern_string(place.file), place.line,
                          locations_.empty() ? offset : kNoOffset});
  }
  profile_.set_locations(id, locations_);
}

}  // namespace tracelet
