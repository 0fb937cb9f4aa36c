#include "base/handles.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>

namespace tracelet {

Fd::~Fd() {
  if (fd_ < 0) return;
  // Callers read errno after a descriptor of theirs has gone out of scope.
  const int saved = errno;
  close(fd_);
  errno = saved;
}

MappedMemory::MappedMemory(size_t size_bytes, int protection, int flags, int fd) {
  void* start = mmap(nullptr, size_bytes, protection, flags, fd, 0);
  if (start != MAP_FAILED) bytes_ = {static_cast<std::byte*>(start), size_bytes};
}

MappedMemory::~MappedMemory() {
  if (!bytes_.empty()) munmap(bytes_.data(), bytes_.size());
}

}  // namespace tracelet
