#include <gtest/gtest.h>

#include <set>

#include "base/files.h"
#include "base/text.h"
#include "tests/support/paths.h"
#include "tests/support/tracing.h"

namespace tracelet::test {
namespace {

using OptionNames = std::set<std::string>;

// From lines such as "  -p,--pid PID   These processes".
OptionNames options_in_help(std::string_view help) {
  OptionNames names;
  for (const std::string_view line : split(help, '\n')) {
    if (!line.starts_with("  -") || line.starts_with("  -- ")) continue;
    for (const std::string_view name : split(split(line, ' ').front(), ',')) names.emplace(name);
  }
  return names;
}

// From the Fl macros in lines that start so. "Fl -pid" and "Fl Fl pid" are both --pid.
OptionNames options_in_page(std::string_view page, std::string_view line_start) {
  OptionNames names;
  for (const std::string_view line : split(page, '\n')) {
    if (!line.starts_with(line_start)) continue;
    std::string dashes;
    for (const std::string_view word : split(line.substr(1), ' ')) {
      if (word == "Fl") {
        dashes += '-';
      } else if (!dashes.empty()) {
        names.insert(std::exchange(dashes, "") + std::string(word));
      }
    }
  }
  names.erase("--");
  return names;
}

TEST(Manuals, NameTheSameOptionsAsHelp) {
  const std::vector<std::string> tools = list_folder(tool_path(""));
  ASSERT_FALSE(tools.empty());
  for (const std::string& name : tools) {
    auto page = read_file(source_path("man/" + name + ".8"));
    if (!page) page = read_file(source_path("man/" + name + ".1"));
    ASSERT_TRUE(page) << name << " has no man page";
    const Outcome help = run(tool(name, {"--help"}));
    ASSERT_EQ(help.status, 0) << help;

    const OptionNames offered = options_in_help(help.out);
    const OptionNames documented = options_in_page(*page, ".");
    for (const std::string& option : offered) {
      const bool self_evident = option == "-h" || option == "--help" || option == "--version";
      EXPECT_TRUE(self_evident || documented.contains(option))
          << name << "'s page lacks " << option;
    }
    // Running text may name the options of other programs.
    for (const std::string& option : options_in_page(*page, ".It ")) {
      EXPECT_TRUE(offered.contains(option)) << name << " --help lacks " << option;
    }
  }
}

}  // namespace
}  // namespace tracelet::test
