#include "cli/manual.h"

#include <fmt/core.h>

#include "base/text.h"

namespace millrace {
namespace {

using Argument = CommandSummary::Argument;

std::string Roff(std::string_view text) {
  return "\\&" + ReplaceAll(ReplaceAll(ReplaceAll(text, "\\", "\\e"), "-", "\\-"), "`", "");
}

std::string RoffList(const std::vector<Argument>& arguments) {
  std::string text;
  for (const auto& [name, value, help] : arguments) {
    text += fmt::format(".TP\n\\fB{}\\fR{}\n{}\n", Roff(name), value.empty() ? "" : " " + value, Roff(help));
  }
  return text;
}

// Its first sentence, without what a shell or zsh's _arguments would read as syntax.
std::string Hint(std::string_view help) {
  std::string hint(help.substr(0, std::min(help.find(". "), help.size() - (help.ends_with('.') ? 1 : 0))));
  std::erase_if(hint, [](char letter) { return std::string_view("'`\\[]:").find(letter) != std::string_view::npos; });
  return hint;
}

std::string ForBash(const CommandSummary& program) {
  std::string names;
  std::string cases;
  for (const CommandSummary& command : program.commands) {
    names += command.name + " ";
    std::string flags = "--help";
    for (const Argument& flag : command.flags) flags += " " + flag.name;
    cases += fmt::format("    {}) words='{}' ;;\n", command.name, flags);
  }
  return fmt::format(R"(_millrace() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} words='{}--help --version'
  ((COMP_CWORD == 1)) || case ${{COMP_WORDS[1]}} in
{}  esac
  ((COMP_CWORD == 1)) || [[ $word == -* ]] || return 0
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}}
complete -o default -F _millrace millrace
)",
                     names, cases);
}

std::string ForZsh(const CommandSummary& program) {
  std::string names;
  std::string cases;
  for (const CommandSummary& command : program.commands) {
    names += fmt::format("\n    '{}:{}'", command.name, Hint(command.help));
    cases += fmt::format("  {}) _arguments", command.name);
    for (const Argument& flag : command.flags) {
      cases += fmt::format(" '{}[{}]{}'", flag.name, Hint(flag.help), flag.value.empty() ? "" : ":value:_files");
    }
    cases += " '*:file:_files' ;;\n";
  }
  return fmt::format(R"(#compdef millrace
if ((CURRENT == 2)); then
  local -a names=({})
  _describe command names
  return
fi
shift words
((CURRENT--))
case $words[1] in
{}esac
)",
                     names, cases);
}

std::string ForFish(const CommandSummary& program) {
  std::string text;
  for (const CommandSummary& command : program.commands) {
    text += fmt::format("complete -c millrace -f -n __fish_use_subcommand -a {} -d '{}'\n", command.name,
                        Hint(command.help));
    for (const Argument& flag : command.flags) {
      text += fmt::format("complete -c millrace -n '__fish_seen_subcommand_from {}' -l {}{} -d '{}'\n", command.name,
                          flag.name.substr(2), flag.value.empty() ? "" : " -r", Hint(flag.help));
    }
  }
  return text;
}

}  // namespace

std::string ManPage(const CommandSummary& program, std::string_view version) {
  std::string text = fmt::format(R"(.TH MILLRACE 1 "" "millrace {}" "User Commands"
.SH NAME
millrace \- stream the records of dropped files, exactly once
.SH SYNOPSIS
\fBmillrace\fR [OPTION]... COMMAND [ARGUMENT]...
.SH DESCRIPTION
{}
Records go to standard output, and everything else to standard error.
.SH OPTIONS
{}.SH COMMANDS
)",
                                 version, Roff(program.help), RoffList(program.flags));
  for (const CommandSummary& command : program.commands) {
    text += ".SS millrace " + command.name;
    for (const Argument& positional : command.positionals) text += " " + positional.name;
    text += fmt::format("\n{}\n{}{}", Roff(command.help), RoffList(command.positionals), RoffList(command.flags));
  }
  text += ".SH SIGNALS\n" + RoffList({{"SIGTERM, SIGINT", "", "Commit what is in flight, and exit."},
                                      {"SIGHUP", "", "Read the flows again. One with a mistake runs on as it was."}});
  text += ".SH ENVIRONMENT\n" + RoffList({{"MILLRACE_TOKEN", "", "The token that --listen asks its clients for."}});
  text += ".SH FILES\n" + RoffList({{".millrace/", "", "Beside a flow: its state, unless --state names another place."},
                                    {"rejects/", "", "Beside a flow: its bad records, each with the reason."},
                                    {"/etc/millrace/", "", "The flows that the service runs."},
                                    {"/etc/default/millrace", "", "The service's arguments and secrets."}});
  text += ".SH EXIT STATUS\n" + RoffList({{"0", "", "All went well."},
                                          {"1", "", "A file failed, or the run could not finish."},
                                          {"2", "", "The command line or the flow is wrong."},
                                          {"3", "", "It finished, and some records were rejected."}});
  return text + ".SH SEE ALSO\n\\fBmillrace reference\\fR, and the manual in share/doc/millrace.\n";
}

std::string Completions(const CommandSummary& program, std::string_view shell) {
  CommandSummary whole = program;
  for (CommandSummary& command : whole.commands) {
    // The program's own flags can follow any command that has flags of this kind.
    if (command.flags.empty() && command.positionals.empty()) continue;
    command.flags.insert(command.flags.end(), program.flags.begin(), program.flags.end());
  }
  return (shell == "bash" ? ForBash : shell == "zsh" ? ForZsh : ForFish)(whole);
}

}  // namespace millrace
