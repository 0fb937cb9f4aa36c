#include "base/messages.h"

#include <unistd.h>

#include <string>
#include <tuple>

#include "base/files.h"
#include "base/text.h"

namespace tracelet {

void tell(std::string_view line) { std::ignore = write_all(STDERR_FILENO, printable(line) + '\n'); }

void warn(std::string_view line) { tell("Warning: " + std::string(line)); }

}  // namespace tracelet
