#include "symbols/demangle.h"

// libiberty would otherwise declare a basename() that clashes with glibc's.
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#include <stdexcept>

namespace tracelet {
namespace {

// The C++ demangler works on the stack, in proportion to the name's length.
constexpr size_t kMaxMangledBytes = 4096;
// Back-references let a short name expand exponentially.
constexpr size_t kMaxDemangledBytes = 64 << 10;

void append_piece(const char* piece, size_t size, void* result) {
  std::string& text = *static_cast<std::string*>(result);
  // The callback has no other way to stop the demangler.
  if (text.append(piece, size).size() > kMaxDemangledBytes) throw std::length_error("name");
}

}  // namespace

std::string demangled(std::string_view name) {
  std::string mangled(name);
  if (name.size() > kMaxMangledBytes || !(name.starts_with("_Z") || name.starts_with("_R")))
    return mangled;
  try {
    // Rust's older mangling is also valid C++, so Rust has the first try.
    std::string text;
    if (rust_demangle_callback(mangled.c_str(), DMGL_NO_OPTS, append_piece, &text)) return text;
    text.clear();
    // libiberty's own limit refuses names over 1,024 bytes, which templates do reach.
    const int options = DMGL_ANSI | DMGL_NO_RECURSE_LIMIT;
    return cplus_demangle_v3_callback(mangled.c_str(), options, append_piece, &text) ? text
                                                                                     : mangled;
  } catch (const std::length_error&) {
    return mangled;
  }
}

}  // namespace tracelet
