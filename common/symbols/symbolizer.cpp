#include "symbols/symbolizer.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "symbols/debug_options.h"
#include "symbols/demangle.h"
#include "symbols/file_names.h"
#include "symbols/jit_names.h"
#include "symbols/naming.h"

namespace tracelet {
namespace {

// In order of position, so that neighbours share the work of naming their function.
using FramesByModule = std::map<ModuleId, std::vector<FrameId>>;

template <typename Filter>
FramesByModule frames_by_module(const Profile& profile, const Filter& is_wanted) {
  std::vector<std::pair<uint64_t, FrameId>> frames;
  for (FrameId id = 0; id < profile.frame_count(); ++id) {
    if (is_wanted(id)) frames.emplace_back(profile.frame(id).position, id);
  }
  std::ranges::sort(frames);
  FramesByModule by_module;
  for (const auto& [position, id] : frames) by_module[profile.frame(id).module].push_back(id);
  return by_module;
}

std::string cure_for_symbols(const ElfFile& file, const NameOptions& options) {
  if (file.build_id().empty()) return "Run a build that is not stripped.";
  return fmt::format(
      "Install its debug package (NAME-dbgsym or NAME-debuginfo), or give {}.",
      options.debuginfod ? "--debug-dir: debuginfod did not supply it" : debug_file_options());
}

}  // namespace

struct Symbolizer::Sources {
  struct Source {
    Binary binary;
    std::unique_ptr<FileNames> names;  // once a frame has needed them
    std::unique_ptr<JitNames> jit;
  };

  FileFinder finder;
  std::map<SourceId, Source> by_id;
  SourceId last_id = 0;

  SourceId add(Source source) {
    by_id[++last_id] = std::move(source);
    return last_id;
  }

  Source* of(const Profile& profile, ModuleId module) {
    const auto found = by_id.find(profile.module(module).source);
    return found == by_id.end() ? nullptr : &found->second;
  }
};

Symbolizer::Symbolizer(NameOptions options)
    : sources_(new Sources{FileFinder(std::move(options))}) {}

Symbolizer::~Symbolizer() = default;

SourceId Symbolizer::add_file(std::shared_ptr<const ElfFile> file, std::string path_in_root,
                              std::shared_ptr<const Fd> root) {
  return sources_->add({.binary = {std::move(file), std::move(path_in_root), std::move(root)}});
}

SourceId Symbolizer::add_jit(JitProcess process) {
  return sources_->add({.binary = {.path = std::string(kJitStandIn)},
                        .jit = std::make_unique<JitNames>(std::move(process))});
}

void Symbolizer::remove(SourceId source) { sources_->by_id.erase(source); }

ModuleId Symbolizer::module_in(Profile& profile, SourceId source) const {
  const Binary& binary = sources_->by_id.at(source).binary;
  return profile.intern_module(binary.path, binary.file ? binary.file->build_id() : "", source);
}

Variable Symbolizer::variable_at(SourceId source, ElfAddress address) {
  Sources::Source& file = sources_->by_id.at(source);
  if (!file.names) file.names = std::make_unique<FileNames>(file.binary, sources_->finder);
  const std::optional<Symbol> symbol = file.names->variable_at(address);
  if (!symbol) return {std::string(base_name(file.binary.path)), address.value};
  const auto [start, end] = symbol->range;
  return {demangled(symbol->name), address - start, end - start};
}

void Symbolizer::name_frames(Profile& profile) {
  Naming naming(profile);
  const auto lacks_name = [&](FrameId id) { return profile.locations(id).empty(); };
  for (const auto& [module, frames] : frames_by_module(profile, lacks_name)) {
    Sources::Source* source = sources_->of(profile, module);
    if (source == nullptr) continue;
    if (source->jit) naming.name_generated(*source->jit, frames);
    if (!source->binary.file) continue;
    if (!source->names)
      source->names = std::make_unique<FileNames>(source->binary, sources_->finder);
    naming.name_native(*source->names, frames);
  }
  naming.note_interpreted_javascript();
  for (const std::string& sentence : sources_->finder.take_notes()) naming.note(sentence);
  for (const UnnamedWeight& unnamed : naming.notable()) {
    const Sources::Source* source = sources_->of(profile, unnamed.module);
    if (source == nullptr || source->binary.path == kVdsoPath) continue;
    if (source->jit) {
      naming.note(source->jit->advice_on_names());
    } else if (source->binary.file) {
      naming.note(naming.describe(unnamed) + ". " +
                  cure_for_symbols(*source->binary.file, sources_->finder.options()));
    } else {
      naming.note(naming.describe(unnamed) +
                  ": it could not be read as an ELF file. Another user's or a deleted file takes "
                  "root, or CAP_SYS_PTRACE and CAP_CHECKPOINT_RESTORE.");
    }
  }
}

void Symbolizer::name_recorded_frames(Profile& profile) {
  Naming naming(profile);
  FileFinder& finder = sources_->finder;
  const auto is_native = [&](FrameId id) { return profile.frame(id).kind == FrameKind::native; };
  for (const auto& [id, frames] : frames_by_module(profile, is_native)) {
    const Module& module = profile.module(id);
    Binary binary = finder.recorded(profile.string(module.build_id), profile.string(module.path));
    if (profile.module(id).build_id != 0) naming.forget_description(id);
    if (!binary.file) continue;
    FileNames names(std::move(binary), finder);
    naming.name_native(names, frames);
  }
  for (const std::string& sentence : finder.take_notes()) naming.note(sentence);
  for (const UnnamedWeight& unnamed : naming.notable()) {
    if (profile.module(unnamed.module).build_id == 0) continue;
    naming.note(naming.describe(unnamed) + ": no file here has symbols for that build. Give " +
                debug_file_options() + ".");
  }
}

}  // namespace tracelet
