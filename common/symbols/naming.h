// One profile while it is being named: puts names on its frames, and weighs those left without.
#pragma once

#include <string>
#include <vector>

#include "model/profile.h"
#include "symbols/file_names.h"
#include "symbols/jit_names.h"

namespace tracelet {

// The module of generated code, and the name of all of it that no map covers.
inline constexpr std::string_view kJitStandIn = "[jit]";

struct UnnamedWeight {
  ModuleId module = 0;
  uint64_t weight = 0;  // of the samples with an unnamed frame in it
};

class Naming {
 public:
  explicit Naming(Profile& profile);

  // Code without a symbol becomes "module+0xSTART", unless its frame has a name already.
  void name_native(FileNames& names, const std::vector<FrameId>& frames);
  void name_generated(JitNames& names, const std::vector<FrameId>& frames);

  // The few modules whose unnamed code obscures a notable share, the worst first.
  std::vector<UnnamedWeight> notable() const;
  // "/usr/bin/xz (build ID 4f2a...) has unnamed code in 97.1% of the profile"
  std::string describe(const UnnamedWeight& unnamed) const;
  // Removes what an earlier naming said of this module.
  void forget_description(ModuleId module);
  void note_interpreted_javascript();
  // Adds to the profile's notes, unless it is empty or there already.
  void note(const std::string& sentence);

 private:
  std::string subject(ModuleId id) const;
  std::string stand_in_prefix(FrameId id) const;
  bool is_stand_in(FrameId id) const;
  void set_places(FrameId id, const std::vector<SourcePlace>& places, uint32_t offset);

  Profile& profile_;
  std::vector<bool> is_unnamed_;  // by FrameId
  std::vector<Location> locations_;
  bool has_generated_code_ = false;
  bool has_v8_interpreter_ = false;
};

}  // namespace tracelet
