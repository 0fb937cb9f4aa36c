#include "kernel/block_devices.h"

#include <fmt/core.h>
#include <sys/sysmacros.h>

#include "base/files.h"
#include "base/text.h"

namespace tracelet {

dev_t device_from_kernel(uint32_t number) {
  constexpr uint32_t kMinorBits = 20;
  return makedev(number >> kMinorBits, number & ((1U << kMinorBits) - 1));
}

std::string block_device_name(dev_t device) {
  constexpr std::string_view kNameKey = "DEVNAME=";
  std::string numbers = fmt::format("{}:{}", major(device), minor(device));
  const std::string facts = read_file("/sys/dev/block/" + numbers + "/uevent").value_or("");
  for (const std::string_view line : split(facts, '\n')) {
    if (line.starts_with(kNameKey)) return std::string(line.substr(kNameKey.size()));
  }
  return numbers;
}

}  // namespace tracelet
