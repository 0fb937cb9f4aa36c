// A recording in any of the three formats. What is read must also be reported on and stored.
#include <sys/mman.h>

#include <cstdlib>

#include "analysis/flat_profile.h"
#include "base/error.h"
#include "base/files.h"
#include "model/quality.h"
#include "record/folded_writer.h"
#include "record/pprof_writer.h"
#include "record/recording.h"

namespace {

tracelet::Profile read_from_memory(std::string_view bytes) {
  const tracelet::Fd file(memfd_create("recording", MFD_CLOEXEC));
  if (!tracelet::write_all(file.get(), bytes)) std::abort();
  tracelet::Progress progress;
  return read_recording("/proc/self/fd/" + std::to_string(file.get()), "", progress);
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace tracelet;
  try {
    const Profile profile = read_from_memory({data, size});
    uint64_t weight = 0;
    for (const FlatRow& row : flat_profile(profile, FlatKey::function)) weight += row.self;
    if (weight != Quality(profile).weight) std::abort();
    const Profile stored = read_from_memory(pprof_bytes(profile));
    if (folded_text(stored, {}) != folded_text(profile, {})) std::abort();
  } catch (const Error&) {
    return 0;  // a refusal is a right answer
  }
  return 0;
}
