#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>
#include <random>

#include "analysis/call_tree.h"
#include "analysis/difference.h"
#include "analysis/filter.h"
#include "analysis/merge.h"
#include "base/error.h"
#include "base/text.h"
#include "model/quality.h"

namespace tracelet {
namespace {

using testing::ElementsAre;

// Frames are "module!function", or a function of "app"; module "k" is the kernel.
void add_stack(Profile& profile, std::string_view frames, uint64_t weight, SampleKey key = {}) {
  for (const std::string_view text : split(frames, ';')) {
    const size_t mark = text.find('!');
    const std::string_view module = mark == std::string_view::npos ? "app" : text.substr(0, mark);
    const Frame frame{.kind = module == "k" ? FrameKind::kernel : FrameKind::native,
                      .module = profile.intern_module(module, ""),
                      .label = {.function = profile.intern_string(text.substr(mark + 1))}};
    key.stack = profile.push(key.stack, profile.intern_frame(frame));
  }
  profile.add(key, weight, {&weight, 1});
}

Profile profile_of(const std::map<std::string, uint64_t>& stacks) {
  Profile profile({ValueType{"cpu", "samples"}});
  for (const auto& [frames, weight] : stacks) add_stack(profile, frames, weight);
  return profile;
}

// "name self/total"
std::vector<std::string> flat_lines(const Profile& profile, FlatKey grouping = FlatKey::function) {
  std::vector<FlatRow> rows = flat_profile(profile, grouping);
  sort_rows(rows, FlatOrder::self);
  std::vector<std::string> lines;
  lines.reserve(rows.size());
  for (const FlatRow& row : rows)
    lines.push_back(fmt::format("{} {}/{}", row.name, row.self, row.total));
  return lines;
}

std::vector<std::string> tree_lines(const Profile& profile, Direction direction,
                                    const std::string& root) {
  const FunctionStacks stacks(profile);
  std::vector<std::string> lines;
  for (TreeWalk walk(stacks, tree_roots(stacks, direction, stacks.named(root))); walk.next();
       walk.descend()) {
    const Branch& branch = walk.branch();
    lines.push_back(fmt::format("{}{} {}", walk.guides(), stacks.functions()[branch.function].name,
                                branch.total));
  }
  return lines;
}

TEST(FlatProfile, CountsARecursiveStackOnce) {
  const Profile profile =
      profile_of({{"main;f;f;f", 5}, {"main;f;libc!g;f;k!read", 3}, {"main", 1}});
  EXPECT_THAT(flat_lines(profile), ElementsAre("f 5/8", "read 3/3", "main 1/9", "g 0/3"));
  EXPECT_THAT(flat_lines(profile, FlatKey::module), ElementsAre("app 6/9", "k 3/3", "libc 0/3"));
}

TEST(FlatProfile, GroupsByLabelAndKeepsLostWeightInTheTotal) {
  Profile profile({ValueType{"cpu", "samples"}});
  const StringId worker = profile.intern_string("worker");
  const StringId server = profile.intern_string("server");
  add_stack(profile, "f", 5,
            {.pid = 1, .tid = 2, .comm = worker, .container = profile.intern_string("web")});
  add_stack(profile, "f", 3,
            {.end = StackEnd::no_cfi, .pid = 1, .tid = 1, .comm = server, .process = server});
  add_stack(profile, "", 2, {.end = StackEnd::lost});
  EXPECT_THAT(flat_lines(profile), ElementsAre("f 8/8", "[lost] 2/2"));
  EXPECT_THAT(flat_lines(profile, FlatKey::process), ElementsAre("server 8/8", "[lost] 2/2"));
  EXPECT_THAT(flat_lines(profile, FlatKey::thread),
              ElementsAre("worker 5/5", "server 3/3", "[lost] 2/2"));
  EXPECT_THAT(flat_lines(profile, FlatKey::container),
              ElementsAre("web 5/5", "[none] 3/3", "[lost] 2/2"));
}

TEST(CallTree, CallersAndCalleesCrossBetweenKernelAndUserSpace) {
  const Profile profile = profile_of(
      {{"main;load;k!sys_read;k!copy", 6}, {"main;save;k!sys_write;k!copy", 2}, {"main;load", 1}});
  EXPECT_THAT(tree_lines(profile, Direction::callers, "copy"),
              ElementsAre("copy 8", "|- sys_read 6", "|  load 6", "|  main 6", "`- sys_write 2",
                          "   save 2", "   main 2"));
  EXPECT_THAT(tree_lines(profile, Direction::callees, "load"),
              ElementsAre("load 7", "`- sys_read 6", "   copy 6"));
}

TEST(CallTree, TakesAPartOfANameOnlyIfItIsUnique) {
  const FunctionStacks stacks(profile_of({{"read;read_all;operator[];Map::find", 1}}));
  EXPECT_EQ(stacks.full_name("read"), "read");
  EXPECT_EQ(stacks.full_name("find"), "Map::find");
  EXPECT_EQ(stacks.full_name("operator["), "operator[]");
  EXPECT_THROW(stacks.full_name("rea"), Error);
  EXPECT_THROW(stacks.full_name("write"), Error);
}

TEST(CallTree, AgreesWithTheFlatReportOnAnyProfile) {
  std::mt19937 random(1);
  for (int round = 0; round < 100; ++round) {
    Profile profile({ValueType{"cpu", "samples"}});
    for (int sample = 0; sample < 30; ++sample) {
      std::string frames;
      while (frames.empty() || random() % 5 != 0) frames += fmt::format("f{};", random() % 4);
      add_stack(profile, frames, random() % 100);
    }
    const FunctionStacks stacks(profile);
    std::map<FunctionId, uint64_t> self;
    for (TreeWalk walk(stacks, tree_roots(stacks, Direction::callees)); walk.next();
         walk.descend()) {
      self[walk.branch().function] += walk.branch().self;
    }
    uint64_t all = 0;
    for (const FlatRow& row : flat_profile(stacks)) {
      all += row.self;
      ASSERT_EQ(self[row.number], row.self);
      ASSERT_EQ(tree_roots(stacks, Direction::callees, stacks.named(row.name)).at(0).total,
                row.total);
      ASSERT_EQ(tree_roots(stacks, Direction::callers, stacks.named(row.name)).at(0).self,
                row.self);
    }
    ASSERT_EQ(all, Quality(profile).weight);
  }
}

TEST(Filter, KeepsWhatMeetsEveryCondition) {
  Profile profile({ValueType{"cpu", "samples"}});
  add_stack(profile, "main;parse;malloc", 1, {.pid = 1, .slice = 0});
  add_stack(profile, "main;parse", 2, {.pid = 1, .slice = 10});
  add_stack(profile, "main;draw;malloc", 4, {.pid = 2, .slice = 20});
  const auto kept = [&](const SampleFilter& filter) {
    return Quality(selected(profile, filter)).weight;
  };
  EXPECT_EQ(kept({.focus = {NamePattern("^par")}}), 3);
  EXPECT_EQ(kept({.focus = {NamePattern("parse|draw")}, .ignore = {NamePattern("malloc")}}), 2);
  EXPECT_EQ(kept({.focus = {NamePattern("malloc")}, .pids = {2}}), 4);

  const SampleFilter second{.time = TimeRange{1'000'000'000, 2'000'000'000}};
  EXPECT_THROW(kept(second), Error);
  profile.info = {.duration_ns = 2'100'000'000, .slice_ns = 100'000'000};
  EXPECT_EQ(kept(second), 2);
  EXPECT_EQ(selected(profile, second).info.duration_ns, 1'000'000'000);
  EXPECT_EQ(selected(profile, second).key(0).slice, 0);
}

TEST(Merger, AddsWeightsAndLaysTimelinesEndToEnd) {
  Profile first = profile_of({{"a;b", 1}, {"c", 2}});
  first.info = {.duration_ns = 300, .slice_ns = 100};
  Profile second = profile_of({{"a;b", 4}});
  second.info = first.info;
  Merger merger(first);
  merger.add(second, "second");
  EXPECT_THROW(merger.add(Profile({ValueType{"off_cpu", "ns"}}), "third"), Error);
  const Profile sum = std::move(merger).sum();
  EXPECT_THAT(flat_lines(sum), ElementsAre("b 5/5", "c 2/2", "a 0/5"));
  EXPECT_EQ(sum.info.duration_ns, 600);
  EXPECT_EQ(sum.key(2).slice, 3);
}

TEST(Merger, KeepsDifferentNamesForOneAddressApart) {
  const auto booted_with = [](std::string_view name) {
    Profile profile({ValueType{"cpu", "samples"}});
    const Location location{.function = profile.intern_string(name)};
    const FrameId frame =
        profile.intern_frame({.kind = FrameKind::kernel, .position = 0x1000}, {&location, 1});
    profile.add({.stack = profile.push(0, frame)}, 1, std::vector<uint64_t>{1});
    return profile;
  };
  Merger merger(booted_with("old"));
  for (const char* name : {"new", "new", "old", "new"}) merger.add(booted_with(name), name);
  const Profile sum = std::move(merger).sum();
  EXPECT_THAT(flat_lines(sum), ElementsAre("new 3/3", "old 2/2"));
  EXPECT_EQ(sum.sample_count(), 2);
}

TEST(Difference, ScalesByTotalOrByTimeAndKeepsWhatVanished) {
  Profile before = profile_of({{"main;libc-1!copy", 10}, {"main;gone", 40}});
  Profile after = profile_of({{"main;libc-2!copy", 70}, {"main;new", 30}});
  EXPECT_EQ(before_scale(before, after, Normalization::total), 2);
  EXPECT_THROW(before_scale(before, after, Normalization::duration), Error);
  before.info = {.duration_ns = 10, .period_ns = 2};
  after.info = {.duration_ns = 30, .period_ns = 1};
  EXPECT_EQ(before_scale(before, after, Normalization::duration), 6);

  std::vector<std::string> lines;
  for (const Change& change :
       changes_between(before, after, 2, FlatKey::function, FlatOrder::self)) {
    lines.push_back(fmt::format("{} {}", change.after.name, change.self_change));
  }
  EXPECT_THAT(lines, ElementsAre("gone -80", "copy 50", "new 30", "main 0"));
}

}  // namespace
}  // namespace tracelet
