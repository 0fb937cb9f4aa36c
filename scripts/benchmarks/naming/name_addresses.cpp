// name_addresses FILE [--lines] < ADDRESSES: does llvm-symbolizer's job the way the tools do it,
// through a Profile. Prints each address's functions, innermost first, and then an empty line.
#include <fcntl.h>
#include <fmt/core.h>

#include <cinttypes>
#include <ranges>

#include "symbols/symbolizer.h"

int main(int argc, char** argv) {
  using namespace tracelet;
  const auto file = argc > 1 ? ElfFile::open(Fd(open(argv[1], O_RDONLY | O_CLOEXEC))) : nullptr;
  if (!file) return 1;
  Symbolizer symbolizer({.lines = argc > 2});
  Profile profile({ValueType{"cpu", "samples"}});
  const ModuleId module =
      symbolizer.module_in(profile, symbolizer.add_file(file, argv[1], nullptr));
  for (ElfAddress address; scanf("%" SCNx64, &address.value) == 1;)
    profile.intern_frame({FrameKind::native, module, file->offset_of(address).value().value});
  symbolizer.name_frames(profile);
  for (FrameId id = 0; id < profile.frame_count(); ++id) {
    for (const Location& place : std::views::reverse(profile.locations(id))) {
      fmt::print("{}\n{}:{}\n", profile.string(place.function), profile.string(place.file),
                 place.line);
    }
    fmt::print("\n");
  }
}
