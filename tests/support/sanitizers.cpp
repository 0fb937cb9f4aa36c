#include "tests/support/sanitizers.h"

#include <gtest/gtest.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

#include "base/files.h"
#include "tests/support/paths.h"

namespace tracelet::test {
namespace {

const ScratchFolder& report_folder() {
  static const ScratchFolder folder;
  return folder;
}

}  // namespace

void collect_sanitizer_reports() {
  if (!kSanitized) return;
  chmod(report_folder().path().c_str(), 01777);  // some tools run as another user
  const std::string options = "print_stacktrace=1:log_path=" + report_folder() / "report";
  for (const char* name : {"ASAN_OPTIONS", "UBSAN_OPTIONS"}) setenv(name, options.c_str(), 1);
}

void fail_on_sanitizer_reports() {
  if (!kSanitized) return;
  for (const std::string& name : list_folder(report_folder().path())) {
    const std::string path = report_folder() / name;
    ADD_FAILURE() << "A sanitizer's " << name << ":\n" << read_file(path).value_or("");
    unlink(path.c_str());
  }
}

}  // namespace tracelet::test
