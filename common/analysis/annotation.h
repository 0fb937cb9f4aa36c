// A function's instructions, each with its source line and its weight in a profile.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/address.h"
#include "model/profile.h"
#include "symbols/name_options.h"

namespace tracelet {

struct AnnotatedInstruction {
  ElfAddress address;
  std::string text;
  std::string file;
  uint32_t line = 0;
  uint64_t self = 0;
  uint64_t callees = 0;  // of the stacks in which this is a call that has not returned
};

struct Annotation {
  std::string function;
  std::string binary;
  uint64_t self = 0;
  std::vector<AnnotatedInstruction> instructions;
};

// Whether a profile's PIDs are those of running processes, whose own files can then be opened.
enum class Processes : uint8_t { recorded, running };

// One for each copy of the function that was sampled, or for each function that it was inlined
// into; heaviest first. `function` is a whole name. Refuses if no binary of that build is at hand.
std::vector<Annotation> annotate(const Profile& profile, const std::string& function,
                                 NameOptions options, Processes processes);

}  // namespace tracelet
