// One line on a terminal that shows how far long work has come.
#pragma once

#include <cstdint>
#include <string_view>

namespace tracelet {

// Silent unless stderr is a terminal and the work has lasted long enough to wonder about.
class Progress {
 public:
  Progress();
  ~Progress() { clear(); }
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  // Cheap enough to call for every block read: it redraws a few times a second.
  void show(std::string_view line);
  // Shows a step that gives no further sign of life, if earlier steps were long.
  void announce(std::string_view line);
  void clear();

 private:
  void draw(std::string_view line);

  uint64_t next_draw_ns_;
  bool drawn_ = false;
};

}  // namespace tracelet
