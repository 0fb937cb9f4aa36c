#include "symbols/perf_map.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <random>

#include "tests/symbols/landmarks.h"

namespace tracelet::test {
namespace {

using testing::HasSubstr;

// The scratch folder is the root of a container in which the process has PID 7.
class PerfMap : public testing::Test {
 protected:
  PerfMap() { shell(root, "mkdir tmp; echo '1000 10 planted' >secret"); }

  SourceId add(const std::string& executable = "/bin/vm", const std::string& command_line = "") {
    return symbolizer.add_jit({open_root(root.path()), 7, getuid(), 0, executable, command_line});
  }
  Named name(uint64_t address) { return name_in(symbolizer, add(), FrameKind::jit, address); }

  ScratchFolder root;
  Symbolizer symbolizer{{}};
};

TEST_F(PerfMap, ReadsTheSpellingsOfRuntimesAndEditors) {
  root.write("tmp/perf-7.map",
             "\xef\xbb\xbf"
             "1000 10 JS:*f a.js:1\r\n\r\nnonsense\n0x0000002000 0x000010 int Hot.run(int, long)");
  EXPECT_EQ(name(0x100f).functions(), "JS:*f a.js:1");
  EXPECT_EQ(name(0x2000).functions(), "int Hot.run(int, long)");
  EXPECT_EQ(name(0x1010).functions(), "[jit]");
}

TEST_F(PerfMap, FollowsAGrowingMapAndOutlivesIt) {
  const SourceId source = add();
  root.write("tmp/perf-7.map", "1000 10 old\n");
  EXPECT_EQ(name_in(symbolizer, source, FrameKind::jit, 0x1000).functions(), "old");
  shell(root, "echo '1000 8 new' >>tmp/perf-7.map; rm tmp/perf-7.map");
  EXPECT_EQ(name_in(symbolizer, source, FrameKind::jit, 0x1000).functions(), "new");
}

TEST_F(PerfMap, GivesEachAddressTheLastLineThatCoversIt) {
  std::mt19937 random(1);
  std::string text;
  std::map<Address, std::string> expected;
  for (int line = 0; line < 20'000; ++line) {
    const uint64_t start = random() % 100'000;
    const uint64_t size = random() % 12;
    const std::string function = std::string(random() % 40, 'f') + std::to_string(line);
    text += fmt::format("{:x} {:x} {}\n", start, size, function);
    for (uint64_t at = start; at < start + size; ++at) expected[{at}] = function;
  }
  std::set<Address> all;
  for (uint64_t at = 0; at < 100'020; ++at) all.insert({at});
  const Fd map(open(root.write("map", text).c_str(), O_RDONLY | O_CLOEXEC));
  std::map<Address, std::string> found;
  for (const auto& [at, function] : search_perf_map(map, all).found) found[at] = function.name;
  EXPECT_TRUE(found == expected);
}

TEST_F(PerfMap, RefusesWhatAnotherUserCouldPlant) {
  const std::pair<std::string, std::string> cases[] = {
      {"mkfifo $1", "not a regular file"},
      {"ln -s /secret $1", "not a regular file"},
      {"ln secret $1", "hard link"},
      {"cp secret $1; chown 1234 $1", "belongs to user 1234"}};
  for (const auto& [plant, reason] : cases) {
    shell(root, "rm -f $1; " + plant, "tmp/perf-7.map");
    EXPECT_EQ(name(0x1000).functions(), "[jit]") << plant;
    EXPECT_THAT(name(0x1000).notes(), HasSubstr(reason));
  }
}

TEST_F(PerfMap, OfTenGigabytesIsReadOnlyAtItsEnd) {
  shell(root, "cp secret $1; truncate -s 10G $1; printf '\\n2000 10 recent\\n' >>$1",
        "tmp/perf-7.map");
  EXPECT_EQ(name(0x2000).functions(), "recent");
  EXPECT_THAT(name(0x1000).notes(), HasSubstr("Only the last 256"));
}

TEST_F(PerfMap, ThatIsMissingBringsTheRuntimesFlag) {
  const auto notes = [&](const std::string& executable, const std::string& command_line) {
    return name_in(symbolizer, add(executable, command_line), FrameKind::jit, 1).notes();
  };
  EXPECT_THAT(notes("/usr/bin/node", "node a.js"), HasSubstr("--perf-basic-prof"));
  EXPECT_THAT(notes("/jdk/bin/java", "java A"),
              AllOf(HasSubstr("-XX:+PreserveFramePointer"), HasSubstr("Compiler.perfmap")));
  EXPECT_THAT(notes("/jdk/bin/java", "java -XX:+PreserveFramePointer A"),
              Not(HasSubstr("PreserveFramePointer")));
}

}  // namespace
}  // namespace tracelet::test
