// The numbers and names of disks and partitions.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>

namespace tracelet {

// The kernel packs the major and minor numbers in another way than the C library.
dev_t device_from_kernel(uint32_t number);

// "nvme0n1p2", or "0:45" for a device that is gone or is no block device.
std::string block_device_name(dev_t device);

}  // namespace tracelet
