#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "record/pprof_writer.h"
#include "tests/record/reading.h"
#include "tests/support/process.h"

namespace tracelet::test {
namespace {

// A profile with every field in use.
class RandomProfile {
 public:
  explicit RandomProfile(uint32_t seed) : random_(seed) {
    profile.info = {.tool = "profile",
                    .title = "On-CPU <samples>",
                    .start_unix_ns = below(1ULL << 62),
                    .duration_ns = below(1ULL << 40),
                    .period_ns = below(2) * 10'101'010,
                    .slice_ns = below(2) * 100'000'000,
                    .knows_stack_ends = below(2) == 0,
                    .notes = {"One note.", "#tracelet.format=9\nAnother."}};
    for (int sample = 0; sample < 20; ++sample) {
      const SampleKey key{stack(), end(),   small(), small(), text(),  text(),  text(), text(),
                          text(),  small(), stack(), end(),   small(), small(), text()};
      profile.add(key, below(100), std::vector{below(1000), below(1ULL << 50), below(9), below(9)});
    }
  }

  Profile profile{{{"cpu", "samples"},
                   {"longest", "ns", ValueType::Merge::maximum},
                   {"samples", "events"},
                   {"other", "light years"}}};

 private:
  uint64_t below(uint64_t limit) { return random_() % limit; }
  uint32_t small() { return below(3); }
  StackEnd end() { return static_cast<StackEnd>(below(6)); }

  StringId text() {
    const std::vector<std::string> texts{"",        "f",           "_Z1fv",   "[lost]",
                                         "a;b c\n", "\xff\x1b[2J", {"\0z", 2}};
    return profile.intern_string(texts[below(texts.size())]);
  }

  Location location() {
    return {profile.intern_string(fmt::format("f{}", below(4))), text(), small(),
            below(2) == 0 ? kNoOffset : small()};
  }

  FrameId frame() {
    const std::string path = fmt::format("/lib/{}.so", below(3));
    Frame frame{.kind = static_cast<FrameKind>(below(5)),
                .module = below(4) == 0
                              ? 0
                              : profile.intern_module(path, below(2) == 0 ? "" : "ab12", small())};
    if (frame.kind == FrameKind::interpreted || frame.kind == FrameKind::name) {
      frame.label = location();
      return profile.intern_frame(frame);
    }
    frame.position = random_();
    const FrameId id = profile.intern_frame(frame);
    std::vector<Location> names(below(4));
    for (Location& name : names) name = location();
    profile.set_locations(id, names);
    return id;
  }

  StackId stack() {
    StackId id = below(profile.stack_count());
    while (below(3) != 0) id = profile.push(id, frame());
    return id;
  }

  std::mt19937_64 random_;
};

std::string described(const Profile& profile, const Location& name) {
  return fmt::format("({} {} {} {})", profile.string(name.function), profile.string(name.file),
                     name.line, name.offset);
}

std::string described(const Profile& profile, StackId stack) {
  std::string text;
  for (const FrameId id : profile.frames(stack)) {
    const Frame& frame = profile.frame(id);
    const Module& module = profile.module(frame.module);
    text += fmt::format("\n  {} {} {} {} {} {}", static_cast<int>(frame.kind),
                        profile.string(module.path), profile.string(module.build_id), module.source,
                        frame.position, described(profile, frame.label));
    for (const Location& name : profile.locations(id)) text += described(profile, name);
  }
  return text;
}

// All that a profile holds, without its numbering.
std::string described(const Profile& profile) {
  const ProfileInfo& info = profile.info;
  std::string text =
      fmt::format("{} {} {} {} {} {} {}", info.tool, info.title, info.start_unix_ns,
                  info.duration_ns, info.period_ns, info.slice_ns, info.knows_stack_ends);
  for (const std::string& note : info.notes) text += "|" + note;
  for (SampleId id = 0; id < profile.sample_count(); ++id) {
    const SampleKey& key = profile.key(id);
    text += fmt::format("\n{} {} {} {} {} {} {} x{}", static_cast<int>(key.end), key.pid, key.tid,
                        key.slice, static_cast<int>(key.waker_end), key.waker_pid, key.waker_tid,
                        profile.count(id));
    for (const StringId label :
         {key.comm, key.process, key.cgroup, key.container, key.account, key.waker_comm}) {
      text += "|" + profile.string(label);
    }
    for (const uint64_t value : profile.values(id)) text += fmt::format(" {}", value);
    text += described(profile, key.stack) + "\n--" + described(profile, key.waker_stack);
  }
  return text;
}

std::string unpacked(const std::string& bytes) {
  const ScratchFolder folder;
  return run({"gzip", "-dc", folder.write("x.gz", bytes)}).out;
}

TEST(Pprof, EveryFieldSurvivesARoundTrip) {
  for (uint32_t seed = 0; seed < 100; ++seed) {
    const Profile written = RandomProfile(seed).profile;
    const Profile read = read_bytes(pprof_bytes(written));
    ASSERT_EQ(described(read), described(written)) << "seed " << seed;
    ASSERT_EQ(read.value_types(), written.value_types());
  }
}

TEST(Pprof, KeepsAnEmptyProfileAndFractions) {
  EXPECT_EQ(read_bytes(pprof_bytes(Profile({ValueType{"cpu", "samples"}}))).sample_count(), 0);
  EXPECT_EQ(as_folded(pprof_bytes(read_bytes("a;b 1.5\nc 2\n"))), "a;b 1.5\nc 2\n");
}

TEST(Pprof, WeighsByTheChosenSampleType) {
  const std::string bytes = pprof_bytes(RandomProfile(1).profile);
  EXPECT_EQ(read_bytes(bytes, "other").value_types().front().unit, "light years");
  EXPECT_THAT(refusal_of(bytes, "alloc"), testing::HasSubstr("cpu longest samples other"));
}

TEST(Pprof, RefusesAFileCutAtAnyByte) {
  const std::string packed =
      pprof_bytes(read_bytes("app 5 1.000000: 9 cycles:\n\t 1139 f (/bin/app)\n"));
  for (const std::string& whole : {packed, unpacked(packed)}) {
    ASSERT_EQ(as_folded(whole), "app;f 9\n");
    for (size_t size = 0; size < whole.size(); ++size) {
      ASSERT_NE(refusal_of(whole.substr(0, size)), "") << size << " of " << whole.size();
    }
  }
}

TEST(Pprof, RefusesALaterFormatByName) {
  std::string bytes = unpacked(pprof_bytes(read_bytes("a 1\n")));
  bytes.replace(bytes.find("format=1"), 8, "format=2");
  EXPECT_THAT(refusal_of(bytes), testing::HasSubstr("later recording format"));
}

TEST(Pprof, ADamagedFileIsReadOrRefusedButNeverCrashes) {
  const std::string whole = unpacked(pprof_bytes(RandomProfile(2).profile));
  std::mt19937 random(3);
  int refused = 0;
  for (int round = 0; round < 500; ++round) {
    std::string bytes = whole;
    bytes[random() % bytes.size()] = static_cast<char>(random());
    refused += refusal_of(bytes).empty() ? 0 : 1;
  }
  EXPECT_GT(refused, 100);
}

}  // namespace
}  // namespace tracelet::test
