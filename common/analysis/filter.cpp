#include "analysis/filter.h"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>

#include "analysis/profile_copier.h"
#include "base/error.h"
#include "base/units.h"
#include "model/call_path.h"
#include "model/quality.h"

namespace tracelet {
namespace {

// By StackId. A stack comes after its caller's, so one pass settles them all.
std::vector<bool> stacks_holding(const Profile& profile, const CallPaths& paths,
                                 const NamePattern& pattern) {
  std::vector<bool> names(paths.name_count());
  for (uint32_t name = 0; name < names.size(); ++name)
    names[name] = pattern.matches(paths.name(name));
  std::vector<bool> stacks(profile.stack_count());
  for (StackId id = 1; id < stacks.size(); ++id) {
    stacks[id] = stacks[profile.caller(id)] ||
                 std::ranges::any_of(paths.steps(profile.leaf(id)),
                                     [&names](Step step) { return names[step.name]; });
  }
  return stacks;
}

std::vector<bool> wanted_stacks(const Profile& profile, const SampleFilter& filter) {
  const CallPaths paths(profile, {});
  std::vector<bool> wanted(profile.stack_count(), true);
  const auto require = [&](const NamePattern& pattern, bool held) {
    const std::vector<bool> holding = stacks_holding(profile, paths, pattern);
    for (StackId id = 0; id < wanted.size(); ++id) wanted[id] = wanted[id] && holding[id] == held;
  };
  for (const NamePattern& pattern : filter.focus) require(pattern, true);
  for (const NamePattern& pattern : filter.ignore) require(pattern, false);
  return wanted;
}

bool has_wanted_labels(const Profile& profile, const SampleKey& key, const SampleFilter& filter) {
  const auto among = [](const std::vector<uint32_t>& ids, uint32_t id) {
    return ids.empty() || std::ranges::find(ids, id) != ids.end();
  };
  const bool named = filter.comm.empty() || profile.string(key.comm) == filter.comm ||
                     profile.string(key.process) == filter.comm;
  const auto is_host = [&](const std::string& pattern) {
    return fnmatch(pattern.c_str(), profile.string(key.host).c_str(), 0) == 0;
  };
  const bool on_host = filter.hosts.empty() || std::ranges::any_of(filter.hosts, is_host);
  return named && on_host && among(filter.pids, key.pid) && among(filter.tids, key.tid) &&
         profile.string(key.container).starts_with(filter.container);
}

struct SliceRange {
  uint64_t first = 0;
  uint64_t last = UINT64_MAX;
};

SliceRange narrow_to(const TimeRange& time, ProfileInfo& info) {
  if (info.slice_ns == 0) {
    throw Error("the recording has no timeline to take a time range from",
                "Record with --timeline.");
  }
  const SliceRange slices{time.from_ns / info.slice_ns, (time.to_ns - 1) / info.slice_ns};
  const uint64_t from_ns = slices.first * info.slice_ns;
  if (slices.last < info.duration_ns / info.slice_ns)
    info.duration_ns = (slices.last + 1) * info.slice_ns;
  info.duration_ns -= std::min(from_ns, info.duration_ns);
  if (info.start_unix_ns != 0) info.start_unix_ns += from_ns;
  return slices;
}

}  // namespace

bool SampleFilter::keeps_all() const {
  return focus.empty() && ignore.empty() && pids.empty() && tids.empty() && comm.empty() &&
         container.empty() && !time && hosts.empty();
}

Profile selected(const Profile& profile, const SampleFilter& filter) {
  Profile kept(profile.value_types());
  kept.info = profile.info;
  const SliceRange slices = filter.time ? narrow_to(*filter.time, kept.info) : SliceRange();
  const std::vector<bool> stacks = wanted_stacks(profile, filter);
  ProfileCopier copier(profile, kept);
  for (SampleId id = 0; id < profile.sample_count(); ++id) {
    SampleKey key = profile.key(id);
    if (key.slice < slices.first || key.slice > slices.last) continue;
    if (!stacks[key.stack] || !has_wanted_labels(profile, key, filter)) continue;
    key.slice -= slices.first;
    kept.add(copier.copy(key), profile.count(id), profile.values(id));
  }
  return kept;
}

void note_share_kept(Profile& kept, uint64_t weight_before, uint64_t lost_before) {
  const Quality after(kept);
  const std::string& unit = kept.value_types().front().unit;
  kept.info.notes.push_back(
      fmt::format("The filters keep {} of {} ({}).", format_value(after.weight, unit),
                  format_value(weight_before, unit), format_share(after.weight, weight_before)));
  if (after.lost() < lost_before) {
    kept.info.notes.push_back(fmt::format("They leave out {} that were lost and may have matched.",
                                          format_value(lost_before - after.lost(), "samples")));
  }
}

}  // namespace tracelet
