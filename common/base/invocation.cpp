#include "base/invocation.h"

#include <algorithm>
#include <cctype>

namespace tracelet {
namespace {

struct {
  std::string tool;
  std::string own_prefix;
  std::string others_prefix;
} invocation;

std::string prefix_of(std::string_view tool, std::string_view argv0) {
  if (!argv0.ends_with(tool)) return "";
  argv0.remove_suffix(tool.size());
  if (argv0.ends_with(' ')) return shell_word(argv0.substr(0, argv0.size() - 1)) + " ";
  return argv0.ends_with('/') ? shell_word(argv0) : "";
}

}  // namespace

void set_invocation(std::string_view tool, std::string_view argv0,
                    std::string_view launcher_of_others) {
  const std::string prefix = prefix_of(tool, argv0);
  invocation = {std::string(tool), prefix,
                launcher_of_others.empty() ? prefix : shell_word(launcher_of_others) + " "};
}

std::string tool_command(std::string_view words) {
  const bool is_own = words.substr(0, words.find(' ')) == invocation.tool;
  return (is_own ? invocation.own_prefix : invocation.others_prefix) + std::string(words);
}

std::string bare_command(std::string_view command) {
  const bool is_own = command.starts_with(invocation.own_prefix + invocation.tool);
  return std::string(
      command.substr((is_own ? invocation.own_prefix : invocation.others_prefix).size()));
}

std::string shell_word(std::string_view word) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("+,-./:=@_").find(static_cast<char>(letter)) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return std::string(word);
  std::string quoted = "'";
  for (const char letter : word) quoted += letter == '\'' ? "'\\''" : std::string(1, letter);
  return quoted + "'";
}

}  // namespace tracelet
