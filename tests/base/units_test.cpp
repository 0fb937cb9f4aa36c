#include "base/units.h"

#include <gtest/gtest.h>

#include <random>

namespace tracelet {
namespace {

TEST(ParseDuration, ReadsEachUnit) {
  EXPECT_EQ(parse_duration_ns("5"), 5 * kSecondNs);
  EXPECT_EQ(parse_duration_ns("0.5"), 500 * kMillisecondNs);
  EXPECT_EQ(parse_duration_ns("500ms"), 500 * kMillisecondNs);
  EXPECT_EQ(parse_duration_ns("2m"), 120 * kSecondNs);
  EXPECT_EQ(parse_duration_ns("1h"), 3600 * kSecondNs);
}

TEST(ParseDuration, RefusesWhatIsNoDuration) {
  for (const char* text : {"", "s", "-1", "nan", "inf", "1e3", "5 s", "5x", "99999999999h"}) {
    EXPECT_FALSE(parse_duration_ns(text)) << text;
  }
}

TEST(ParseDuration, ReadsBackWhatWasFormatted) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 2000; ++round) {
    const uint64_t duration_ns = random() >> (14 + random() % 50);
    std::string text = format_duration(duration_ns);
    std::erase(text, ' ');
    const auto exact = static_cast<double>(duration_ns);
    ASSERT_NEAR(static_cast<double>(parse_duration_ns(text).value_or(0)), exact, exact / 199)
        << text;
  }
}

TEST(Format, WritesQuantitiesForPeople) {
  EXPECT_EQ(format_count(1234567), "1,234,567");
  EXPECT_EQ(format_bytes(1536), "1.50 KiB");
  EXPECT_EQ(format_share(99999, 100000), "99.9%");
  EXPECT_EQ(format_rfc3339(86400 * kSecondNs + 1500), "1970-01-02T00:00:00.000001Z");
}

}  // namespace
}  // namespace tracelet
