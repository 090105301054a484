// The man page and shell completions, made from the same description as `--help`.
#pragma once

#include <string>
#include <vector>

namespace graphrw::cli {

struct OptionHelp {
  std::vector<std::string> flags;  // "-o", "--output"; none for a positional argument.
  std::string value;               // "FILE"; empty for a switch.
  std::string description;
  std::vector<std::string> choices;  // Words to offer for the value.
};

struct CommandHelp {
  std::string name;  // "optimize", "rules list".
  std::string description;
  std::vector<OptionHelp> options;
  std::string examples;
};

std::string ManPage(const std::vector<CommandHelp>& commands);

std::string BashCompletion(const std::vector<CommandHelp>& commands);
std::string ZshCompletion(const std::vector<CommandHelp>& commands);
std::string FishCompletion(const std::vector<CommandHelp>& commands);

}  // namespace graphrw::cli
