#include "symbols/symbolizer.h"

#include <fmt/core.h>

#include <map>

#include "base/text.h"
#include "elf/symbol_table.h"
#include "symbols/demangle.h"

namespace tracelet {

struct Symbolizer::Sources {
  struct Source {
    std::shared_ptr<const ElfFile> file;
    std::string path;
    std::vector<SymbolTable> tables;
    std::vector<FunctionRange> ranges;
  };
  std::map<SourceId, Source> by_id;
  SourceId last_id = 0;
};

Symbolizer::Symbolizer(NameOptions) : sources_(std::make_unique<Sources>()) {}
Symbolizer::~Symbolizer() = default;

SourceId Symbolizer::add_file(std::shared_ptr<const ElfFile> file, std::string path_in_root,
                              std::shared_ptr<const Fd>) {
  sources_->by_id[++sources_->last_id] = {std::move(file), std::move(path_in_root)};
  return sources_->last_id;
}

SourceId Symbolizer::add_jit(JitProcess) { return add_file(nullptr, "[jit]", nullptr); }

void Symbolizer::remove(SourceId source) { sources_->by_id.erase(source); }

ModuleId Symbolizer::module_in(Profile& profile, SourceId source) const {
  const auto& found = sources_->by_id.at(source);
  return profile.intern_module(found.path, found.file ? found.file->build_id() : "", source);
}

void Symbolizer::name_frames(Profile& profile) {
  for (FrameId id = 0; id < profile.frame_count(); ++id) {
    const Frame& frame = profile.frame(id);
    const auto found = sources_->by_id.find(profile.module(frame.module).source);
    if (found == sources_->by_id.end() || !profile.locations(id).empty()) continue;
    auto& [file, path, tables, ranges] = found->second;
    const auto address = file ? file->address_of({frame.position}) : std::nullopt;
    if (!address) continue;
    if (tables.empty()) {
      tables = {SymbolTable(file, SHT_SYMTAB), SymbolTable(file, SHT_DYNSYM)};
      ranges = function_ranges(*file);
    }
    std::optional<Symbol> symbol = tables[0].find(*address);
    if (!symbol) symbol = tables[1].find(*address);
    const FunctionRange* range = last_range_from(ranges, *address);
    if (!symbol && range && range->contains(*address))
      symbol = {fmt::format("{}+{:#x}", base_name(path), range->start.value), *range};
    if (!symbol) continue;
    const Location location{.function = profile.intern_string(demangled(symbol->name)),
                            .offset = static_cast<uint32_t>(*address - symbol->range.start)};
    profile.set_locations(id, {&location, 1});
  }
}

}  // namespace tracelet
