// usage: sample_page NAME.svg|NAME.html
// Prints a page of a made-up profile, whose figures the browser tests know.
#include <fmt/core.h>

#include <array>
#include <map>
#include <string>

#include "base/units.h"
#include "render/flame_graph.h"
#include "render/html_report.h"
#include "tests/render/profile_sketch.h"

namespace tracelet::test {
namespace {

// 1,000 switches in ten slices. The compactor's 200 all fall in the last two.
Profile service() {
  Profile profile({{"switches", "events"}, {"voluntary", "events"}, {"involuntary", "events"}});
  profile.info = {.tool = "profile",
                  .title = "Context switches",
                  .start_unix_ns = 1'700'000'000 * kSecondNs,
                  .duration_ns = kSecondNs,
                  .slice_ns = kSecondNs / 10,
                  .notes = {"Two frames of libshop.so have no name. Install its debug symbols."}};
  const auto thread = [&](uint32_t pid, uint32_t tid, const char* process, const char* comm) {
    return SampleKey{.pid = pid,
                     .tid = tid,
                     .comm = profile.intern_string(comm),
                     .process = profile.intern_string(process)};
  };
  SampleKey worker = thread(100, 101, "shop", "worker");
  SampleKey logger = thread(100, 102, "shop", "logger");
  SampleKey compactor = thread(200, 200, "store", "store");
  for (uint32_t slice = 0; slice < 10; ++slice) {
    worker.slice = logger.slice = compactor.slice = slice;
    sketch_sample(profile, "main;serve;read;k:vfs_read;k:schedule", {30, 30, 0}, worker);
    sketch_sample(profile, "main;serve;parse;parse;checksum", {20, 0, 20}, worker);
    sketch_sample(profile, "main;serve;parse", {10, 0, 10}, worker);
    sketch_sample(profile, "main;flush;write;k:vfs_write;k:schedule", {20, 15, 5}, logger);
    if (slice >= 8) sketch_sample(profile, "main;compact;checksum", {100, 0, 100}, compactor);
  }
  return profile;
}

Profile accounts() {
  Profile profile({ValueType{"wall", "ns"}});
  const auto add = [&](const char* frames, const char* account, uint64_t ms, SampleKey key = {}) {
    key.account = profile.intern_string(account);
    sketch_sample(profile, frames, {ms * kMillisecondNs}, key);
  };
  add("main;compute", "cpu_user", 1500);
  add("main;compute", "run_queue", 500);
  add("main;load;k:io_schedule", "disk", 1000);
  add("main;enqueue;k:futex_wait", "queue_mutex", 1000,
      {.waker_stack = sketch_stack(profile, "drain;k:futex_wake"),
       .waker_comm = profile.intern_string("consumer")});
  return profile;
}

Profile hostile() {
  Profile profile({ValueType{"<b>&", "]]></script>"}});
  const std::string attack = "</script><img src=x onerror='window.hacked=1'>";
  profile.info = {.tool = attack, .title = "</title>" + attack, .notes = {attack}};
  const StringId label = profile.intern_string(attack);
  const SampleKey key{.pid = 1, .tid = 1, .comm = label, .process = label, .account = label};
  for (const char* name :
       {"a<b>&c", "]]>", "<!--<script>", "\"quoted\"\\", "bad\xff\xc0", "\x1b[31mred", "__proto__",
        "(anonymous namespace)::f", "std::map<int, long>::operator()", "größe_計算"}) {
    sketch_sample(profile, name, {1}, key);
  }
  return profile;
}

// 200,000 stacks of one sample each, side by side, beside one of equal weight that is 3,000 deep.
Profile huge() {
  Profile profile({ValueType{"cpu", "samples"}});
  for (int leaf = 0; leaf < 200'000; ++leaf) {
    sketch_sample(profile, fmt::format("wide;leaf_{:06}", leaf), {1});
  }
  std::string deep = "deep";
  for (int depth = 2; depth < 3000; ++depth) deep += ";recurse";
  sketch_sample(profile, deep + ";bottom", {200'000});
  return profile;
}

std::string comparison() {
  Profile before({ValueType{"cpu", "samples"}});
  Profile after(before.value_types());
  const std::map<std::string, std::array<uint64_t, 2>> weights{
      {"gone", {10, 0}},  {"half", {20, 20}},  {"less", {20, 30}}, {"same", {20, 40}},
      {"more", {20, 50}}, {"twice", {10, 40}}, {"fresh", {0, 20}}};
  for (const auto& [name, weight] : weights) {
    if (weight[0] != 0) sketch_sample(before, "main;" + name, {weight[0]});
    if (weight[1] != 0) sketch_sample(after, "main;" + name, {weight[1]});
  }
  return differential_flame_graph_svg(before, after, 2, {});
}

std::string page(std::string_view file) {
  if (file == "diff.svg") return comparison();
  const std::map<std::string_view, Profile (*)()> profiles{
      {"service", service},
      {"accounts", accounts},
      {"hostile", hostile},
      {"huge", huge},
      {"empty", [] {
         return Profile({ValueType{"cpu", "samples"}});
       }}};
  const Profile profile = profiles.at(file.substr(0, file.find('.')))();
  return file.ends_with(".html") ? html_report(profile, {}) : flame_graph_svg(profile, {});
}

}  // namespace
}  // namespace tracelet::test

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  fmt::print("{}", tracelet::test::page(argv[1]));
}
