#include "kernel/mounts.h"

#include <sys/sysmacros.h>

#include <algorithm>
#include <cstdint>

#include "base/files.h"
#include "base/text.h"

namespace tracelet {
namespace {

// mountinfo writes a space or a backslash as a backslash and three octal digits.
std::string unescaped_mount_field(std::string_view field) {
  std::string text;
  for (size_t at = 0; at < field.size(); ++at) {
    const auto code =
        field[at] == '\\' ? parse_integer<uint8_t>(field.substr(at + 1, 3), 8) : std::nullopt;
    text += code ? static_cast<char>(*code) : field[at];
    if (code) at += 3;
  }
  return text;
}

dev_t parse_device(std::string_view numbers) {
  const size_t colon = numbers.find(':');
  return makedev(parse_integer<uint32_t>(numbers.substr(0, colon)).value_or(0),
                 parse_integer<uint32_t>(numbers.substr(colon + 1)).value_or(0));
}

// So that "/" can be followed by a path like any other folder.
std::string_view as_prefix(std::string_view folder) { return folder == "/" ? "" : folder; }

}  // namespace

std::vector<Mount> parse_mounts(std::string_view mountinfo) {
  std::vector<Mount> mounts;
  for (const std::string_view line : split(mountinfo, '\n')) {
    const std::vector<std::string_view> fields = split(line, ' ');
    const auto dash = std::ranges::find(fields, "-");
    if (dash - fields.begin() < 6 || fields.end() - dash < 3) continue;
    mounts.push_back({parse_device(fields[2]), unescaped_mount_field(fields[3]),
                      unescaped_mount_field(fields[4]), std::string(dash[1]),
                      std::string(fields.back())});
  }
  return mounts;
}

std::vector<Mount> own_mounts() {
  return parse_mounts(read_file("/proc/self/mountinfo").value_or(""));
}

std::optional<std::string> mounted_path(const std::vector<Mount>& mounts, dev_t device,
                                        std::string_view path) {
  for (const Mount& mount : mounts) {
    const std::string_view root = as_prefix(mount.root);
    if (mount.device != device || !path.starts_with(root)) continue;
    const std::string_view below = path.substr(root.size());
    if (below.empty() || below.front() == '/') {
      return std::string(as_prefix(mount.point)).append(below);
    }
  }
  return std::nullopt;
}

}  // namespace tracelet
