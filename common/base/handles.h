// Sole owners of descriptors, memory mappings and C library handles.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <utility>

namespace tracelet {

// Handle<Elf, elf_end> owns a pointer that the given function releases.
template <auto Release>
struct Releaser {
  template <typename T>
  void operator()(T* pointer) const {
    Release(pointer);
  }
};
template <typename T, auto Release>
using Handle = std::unique_ptr<T, Releaser<Release>>;

// A file descriptor. A negative one is empty, so a failed call's result can be passed as it is.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Fd& operator=(Fd other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Fd();

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

// A region from mmap(2); empty, with errno set, if the call failed.
class MappedMemory {
 public:
  MappedMemory() = default;
  MappedMemory(size_t size_bytes, int protection, int flags, int fd);
  MappedMemory(MappedMemory&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
  MappedMemory& operator=(MappedMemory other) noexcept {
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~MappedMemory();

  std::span<std::byte> bytes() const { return bytes_; }
  template <typename T>
  std::span<T> as() const {
    return {reinterpret_cast<T*>(bytes_.data()), bytes_.size() / sizeof(T)};
  }
  explicit operator bool() const { return !bytes_.empty(); }

 private:
  std::span<std::byte> bytes_;
};

}  // namespace tracelet
