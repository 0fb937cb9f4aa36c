#include "tests/stress/holdings.h"

#include <fmt/core.h>

#include <string>

#include "base/files.h"
#include "base/text.h"

namespace tracelet::test {
namespace {

// Of a line such as "memlock:   4096"; 0 if there is none.
int64_t number_after(const std::string& name, const std::string& text) {
  const size_t at = text.find("\n" + name + ":");
  return at == std::string::npos ? 0 : std::stoll(text.substr(at + name.size() + 2));
}

}  // namespace

Holdings::Holdings(pid_t pid) {
  const auto read = [pid](const std::string& name) {
    return read_file(fmt::format("/proc/{}/{}", pid, name)).value_or("");
  };
  heap_bytes = number_after("RssAnon", read("status")) << 10;
  const std::string mappings = read("maps");
  for (const std::string_view line : split(mappings, '\n')) {
    if (!line.ends_with("[perf_event]")) continue;
    const std::string range(line);
    perf_ring_bytes +=
        std::stoll(range.substr(range.find('-') + 1), nullptr, 16) - std::stoll(range, nullptr, 16);
  }
  for (const std::string& descriptor : list_folder(fmt::format("/proc/{}/fdinfo", pid))) {
    ++descriptors;
    const std::string info = read("fdinfo/" + descriptor);
    if (const int64_t id = number_after("prog_id", info)) program_ids.insert(id);
    if (const int64_t id = number_after("map_id", info)) {
      maps[id] = {number_after("map_type", info), number_after("value_size", info),
                  number_after("max_entries", info), number_after("memlock", info)};
    }
  }
}

int64_t Holdings::map_bytes() const {
  int64_t bytes = 0;
  for (const auto& [id, map] : maps) bytes += map.memlock_bytes;
  return bytes;
}

}  // namespace tracelet::test
