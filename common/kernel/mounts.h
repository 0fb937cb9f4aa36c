// The mount table, and where a file system's files are to be found in it.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tracelet {

struct Mount {
  dev_t device = 0;
  std::string root;  // the folder of the file system that is seen at the mount point
  std::string point;
  std::string type;
  std::string options;  // the file system's own
};

std::vector<Mount> parse_mounts(std::string_view mountinfo);
std::vector<Mount> own_mounts();

// Where a path that starts at a file system's root is seen; nothing if no mount shows it.
std::optional<std::string> mounted_path(const std::vector<Mount>& mounts, dev_t device,
                                        std::string_view path);

}  // namespace tracelet
