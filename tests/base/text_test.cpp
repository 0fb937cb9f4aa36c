#include "base/text.h"

#include <gtest/gtest.h>

#include <random>

namespace tracelet {
namespace {

TEST(Printable, KeepsOrdinaryAndInternationalText) {
  EXPECT_EQ(printable("std::vector<int>::at() größe 名前 🔥"),
            "std::vector<int>::at() größe 名前 🔥");
}

TEST(Printable, ReplacesControlCharactersAndIllFormedBytes) {
  EXPECT_EQ(printable("a\nb\x1b[2J\x7f"), "a?b?[2J?");
  EXPECT_EQ(printable("\xc2\x9b \xff \xc0\xaf \xed\xa0\x80 \xe2\x82"), "?? ? ?? ??? ??");
}

TEST(Printable, ChangesNothingASecondTime) {
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    std::string bytes(random() % 12, '\0');
    for (char& byte : bytes) byte = static_cast<char>(random());
    ASSERT_EQ(printable(printable(bytes)), printable(bytes));
  }
}

TEST(XmlEscaped, LeavesNoMarkup) {
  EXPECT_EQ(xml_escaped("</script>]]>&\""), "&lt;/script&gt;]]&gt;&amp;&quot;");
}

TEST(ParseInteger, RefusesTrailingTextAndOverflow) {
  EXPECT_EQ(parse_integer<uint8_t>("255"), 255);
  EXPECT_FALSE(parse_integer<uint8_t>("256"));
  EXPECT_FALSE(parse_integer<int>("12x"));
  EXPECT_FALSE(parse_integer<int>(""));
}

}  // namespace
}  // namespace tracelet
