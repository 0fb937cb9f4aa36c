#include "record/progress.h"

#include <unistd.h>

#include <string>
#include <tuple>

#include "base/files.h"
#include "base/text.h"
#include "base/units.h"

namespace tracelet {
namespace {

constexpr uint64_t kRedrawNs = 200 * kMillisecondNs;
constexpr size_t kNarrowestTerminal = 79;  // a line that wraps cannot be erased
constexpr const char* kEraseLine = "\r\x1b[K";

}  // namespace

Progress::Progress()
    : next_draw_ns_(isatty(STDERR_FILENO) != 0 ? monotonic_ns() + kRedrawNs : UINT64_MAX) {}

void Progress::show(std::string_view line) {
  if (monotonic_ns() >= next_draw_ns_) draw(line);
}

void Progress::announce(std::string_view line) {
  if (drawn_) draw(line);
}

void Progress::clear() {
  if (drawn_) std::ignore = write_all(STDERR_FILENO, kEraseLine);
  drawn_ = false;
}

void Progress::draw(std::string_view line) {
  drawn_ = write_all(STDERR_FILENO, kEraseLine + printable(line.substr(0, kNarrowestTerminal)));
  next_draw_ns_ = monotonic_ns() + kRedrawNs;
}

}  // namespace tracelet
