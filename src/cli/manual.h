#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace millrace {

// A command as the option parser has it. The program itself is one too.
struct CommandSummary {
  struct Argument {
    std::string name;   // "--state", or "FLOW".
    std::string value;  // What a flag takes, if anything.
    std::string help;
  };

  std::string name;
  std::string help;
  std::vector<Argument> positionals;
  std::vector<Argument> flags;
  std::vector<CommandSummary> commands;
};

std::string ManPage(const CommandSummary& program, std::string_view version);

// For bash, zsh or fish.
std::string Completions(const CommandSummary& program, std::string_view shell);

}  // namespace millrace
