#include "render/page_data.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "base/interner.h"
#include "base/text.h"

namespace tracelet {
namespace {

// Five bits of a number to a character, lowest first; the sixth bit says that more follow.
void pack_number(std::string& packed, uint64_t number) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  for (; number >= 32; number /= 32) packed += kDigits[32 + number % 32];
  packed += kDigits[number];
}

// For each stack: how many steps it shares with the one before, how many follow, and those.
std::string pack_stacks(const StackList& stacks) {
  std::string packed;
  std::span<const uint32_t> previous;
  for (uint32_t index = 0; index < stacks.size(); ++index) {
    const std::span<const uint32_t> stack = stacks.stack(index);
    const size_t shared = std::ranges::mismatch(stack, previous).in1 - stack.begin();
    pack_number(packed, shared);
    pack_number(packed, stack.size() - shared);
    for (const uint32_t label : stack.subspan(shared)) pack_number(packed, label);
    previous = stack;
  }
  return packed;
}

// Samples refer to threads and accounts by their place in these lists.
struct PackedSamples {
  std::string numbers;
  nlohmann::json threads = nlohmann::json::array();
  nlohmann::json accounts = nlohmann::json::array();
};

nlohmann::json thread_json(const StackList::Sample& sample) {
  const SampleKey& key = sample.key();
  const auto text = [&](StringId id) { return printable(sample.profile->string(id)); };
  return {{"pid", key.pid},
          {"tid", key.tid},
          {"comm", text(key.comm)},
          {"process", text(key.process)},
          {"container", text(key.container)}};
}

// For each sample: its stack less that of the one before, its thread, account, slice and values.
PackedSamples pack_samples(const FlameChart& chart) {
  PackedSamples packed;
  Interner<std::array<uint32_t, 4>> threads;
  Interner<std::string, std::hash<std::string_view>, std::equal_to<>> accounts;
  uint32_t previous_stack = 0;
  for (const StackList::Sample& sample : chart.stacks().samples()) {
    const SampleKey& key = sample.key();
    const uint32_t thread = threads.intern(std::array{sample.source, key.pid, key.tid, key.comm});
    if (thread == packed.threads.size()) packed.threads.push_back(thread_json(sample));
    const uint32_t account = accounts.intern(sample.account());
    if (account == packed.accounts.size()) {
      packed.accounts.push_back({{"name", printable(sample.account())},
                                 {"paint", account_paint(sample.account()).css_class}});
    }
    for (const uint32_t number : {sample.stack - previous_stack, thread, account, key.slice}) {
      pack_number(packed.numbers, number);
    }
    for (size_t column = 0; column < chart.columns().size(); ++column) {
      pack_number(packed.numbers, chart.value(sample, column));
    }
    previous_stack = sample.stack;
  }
  return packed;
}

// Labels are listed by name here, and by their place in `framePaints` among the numbers.
nlohmann::json chart_json(const FlameChart& chart) {
  constexpr std::array kColourings{"frame", "account", "change"};
  const Caption& caption = chart.caption();
  nlohmann::json json{{"title", caption.title},
                      {"facts", caption.facts},
                      {"quality", caption.quality},
                      {"notes", caption.notes},
                      {"colouring", kColourings.at(static_cast<size_t>(chart.colouring()))},
                      {"beforeScale", chart.before_scale()},
                      {"durationNs", chart.profile().info.duration_ns},
                      {"sliceNs", chart.profile().info.slice_ns},
                      {"stackCount", chart.stacks().size()},
                      {"sampleCount", chart.stacks().samples().size()},
                      {"names", nlohmann::json::array()},
                      {"legend", nlohmann::json::array()}};
  for (const auto& label : chart.stacks().labels()) json["names"].push_back(label.name);
  for (const Paint& paint : frame_paints()) json["framePaints"].push_back(paint.css_class);
  for (const Paint& paint : chart.legend()) {
    json["legend"].push_back({{"paint", paint.css_class}, {"meaning", paint.meaning}});
  }
  for (const ValueType& type : chart.columns()) {
    json["columns"].push_back({{"name", printable(type.name)},
                               {"unit", printable(type.unit)},
                               {"sums", type.merge == ValueType::Merge::sum}});
  }
  return json;
}

// In ASCII, and without the characters that could end an element in XML or in HTML.
std::string inert_json(const nlohmann::json& json) {
  std::string inert;
  for (const char character : json.dump(-1, ' ', /*ensure_ascii=*/true)) {
    if (character == '<' || character == '>' || character == '&') {
      inert += fmt::format("\\u{:04x}", static_cast<int>(character));
    } else {
      inert += character;
    }
  }
  return inert;
}

// libxml2, and so most image viewers, refuse a text node of over 10 MB.
void append_data_elements(std::string& page, std::string_view css_class, std::string_view text) {
  constexpr size_t kPieceBytes = 1 << 20;
  for (size_t at = 0; at < text.size(); at += kPieceBytes) {
    page += fmt::format("<script type=\"text/plain\" class=\"{}\">{}</script>\n", css_class,
                        text.substr(at, kPieceBytes));
  }
}

}  // namespace

std::string page_data(const FlameChart& chart) {
  PackedSamples samples = pack_samples(chart);
  nlohmann::json json = chart_json(chart);
  json["threads"] = std::move(samples.threads);
  json["accounts"] = std::move(samples.accounts);
  std::string label_paints;
  for (const StackList::Label& label : chart.stacks().labels()) {
    pack_number(label_paints, &frame_paint(label) - frame_paints().data());
  }
  std::string page;
  append_data_elements(page, "data-chart", inert_json(json));
  append_data_elements(page, "data-paints", label_paints);
  append_data_elements(page, "data-stacks", pack_stacks(chart.stacks()));
  append_data_elements(page, "data-samples", samples.numbers);
  return page;
}

}  // namespace tracelet
