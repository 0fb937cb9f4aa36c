// Downloads files by build ID from the servers in DEBUGINFOD_URLS, within a time limit.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "base/handles.h"

namespace tracelet {

// libdebuginfod brings in curl and some thirty other libraries, so it is loaded here, on request.
class Debuginfod {
 public:
  enum class Part : uint8_t { debug_file, executable };

  // Throws if the library or the variable is missing. All downloads share the time limit.
  explicit Debuginfod(uint64_t time_limit_ns);
  ~Debuginfod();
  Debuginfod(const Debuginfod&) = delete;
  Debuginfod& operator=(const Debuginfod&) = delete;

  // From the library's cache if it is there. Empty, with errno set, on a failure: ENOENT if no
  // server has it, ETIME if the time is used up. `label` names it in the progress line.
  Fd fetch(Part part, const std::string& build_id, const std::string& label);

 private:
  struct Client;
  std::unique_ptr<Client> client_;
  uint64_t time_left_ns_;
};

}  // namespace tracelet
