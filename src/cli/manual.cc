#include "cli/manual.h"

#include <map>
#include <set>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "graphrw/graphrw.h"

namespace graphrw::cli {
namespace {

constexpr absl::string_view kManHeader = R"(.TH GRAPHRW 1 "" "graphrw %s" "User Commands"
.SH NAME
graphrw \- optimize, inspect and verify TensorFlow graphs
.SH SYNOPSIS
.B graphrw
.I COMMAND
.RI [ ARGUMENT ...]
.SH DESCRIPTION
graphrw rewrites a TensorFlow model into a smaller and faster one that computes the same.
It needs no TensorFlow.
A model is a binary or text GraphDef, a graph in graphrw's text form, a SavedModel folder,
or the .meta file of a checkpoint.
Results go to standard output, and messages to standard error.
.SH COMMANDS
)";

constexpr absl::string_view kManFooter = R"(.SH EXIT STATUS
0 when done, 1 for bad input or a failed check, and 2 for wrong usage.
.SH ENVIRONMENT
.TP
.B NO_COLOR
If it is set and not empty, a terminal gets no colour either.
)";

// `words` are those of the command so far, and its arguments.
constexpr absl::string_view kBashTemplate = R"sh(_graphrw() {
  local current=${COMP_WORDS[COMP_CWORD]} words="${COMP_WORDS[*]:1:COMP_CWORD-1} " offers=
  case $words in
%s  esac
  COMPREPLY=($(compgen -W "$offers" -- "$current" || true))
}
complete -o default -F _graphrw graphrw
)sh";

constexpr absl::string_view kZshTemplate = R"sh(#compdef graphrw
_graphrw() {
  local current=$PREFIX offers=
  case "${words[2,CURRENT-1]} " in
%s  esac
  compadd -- ${=offers} || _files
}
if [[ $funcstack[1] == _graphrw ]]; then _graphrw; else compdef _graphrw graphrw; fi
)sh";

std::string Roff(absl::string_view text) {
  return absl::StrReplaceAll(text, {{"\\", "\\e"}, {"-", "\\-"}, {"'", "\\(aq"}, {"\n", "\n\\&"}});
}

// By the words typed so far, those that can come next: "" -> "rules", "rules" -> "list".
std::map<std::string, std::set<std::string>> NextWords(const std::vector<CommandHelp>& commands) {
  std::map<std::string, std::set<std::string>> next;
  for (const CommandHelp& command : commands) {
    const std::pair<std::string, std::string> words = absl::StrSplit(command.name, ' ');
    next[""].insert(words.first);
    if (!words.second.empty()) next[words.first].insert(words.second);
    for (const OptionHelp& option : command.options) {
      if (!option.flags.empty()) continue;
      for (const std::string& choice : option.choices) next[command.name].insert(choice);
    }
  }
  return next;
}

// The arms of a `case` that bash and zsh both read. Where it offers nothing, they offer files.
std::string CaseArms(const std::vector<CommandHelp>& commands) {
  std::string arms;
  for (const auto& [typed, next] : NextWords(commands)) {
    absl::StrAppendFormat(&arms, "    '%s ') offers='%s' ;;\n", typed, absl::StrJoin(next, " "));
  }
  for (const CommandHelp& command : commands) {
    std::string flags = "--help";
    for (const OptionHelp& option : command.options) {
      if (option.flags.empty()) continue;
      absl::StrAppend(&flags, " ", absl::StrJoin(option.flags, " "));
      if (option.choices.empty()) continue;
      absl::StrAppendFormat(&arms, "    '%s '*'%s ') offers='%s' ;;\n", command.name,
                            option.flags.back(), absl::StrJoin(option.choices, " "));
    }
    absl::StrAppendFormat(&arms, "    '%s '*) [[ $current != -* ]] || offers='%s' ;;\n",
                          command.name, flags);
  }
  return arms;
}

}  // namespace

std::string ManPage(const std::vector<CommandHelp>& commands) {
  std::string page = absl::StrFormat(kManHeader, Version());
  for (const CommandHelp& command : commands) {
    absl::StrAppend(&page, ".SS \"graphrw ", command.name);
    for (const OptionHelp& option : command.options) {
      if (option.flags.empty()) absl::StrAppend(&page, " ", option.value);
    }
    absl::StrAppend(&page, "\"\n", Roff(command.description), ".\n");
    for (const OptionHelp& option : command.options) {
      absl::StrAppend(&page, ".TP\n\\fB", Roff(absl::StrJoin(option.flags, ", ")),
                      option.flags.empty() ? "" : " ", "\\fI", Roff(option.value), "\\fR\n\\&",
                      Roff(option.description), "\n");
    }
    absl::StrAppend(&page, ".PP\n.EX\n", Roff(command.examples), "\n.EE\n");
  }
  return absl::StrCat(page, kManFooter);
}

std::string BashCompletion(const std::vector<CommandHelp>& commands) {
  return absl::StrFormat(kBashTemplate, CaseArms(commands));
}

std::string ZshCompletion(const std::vector<CommandHelp>& commands) {
  return absl::StrFormat(kZshTemplate, CaseArms(commands));
}

std::string FishCompletion(const std::vector<CommandHelp>& commands) {
  std::string script =
      "function __graphrw_typed\n"
      "  string match -q -- $argv[1] (string join ' ' -- (commandline -opc)[2..] '' '')\n"
      "end\n";
  for (const auto& [typed, next] : NextWords(commands)) {
    absl::StrAppendFormat(&script, "complete -c graphrw -n \"__graphrw_typed '%s '\" -f -a '%s'\n",
                          typed.empty() ? "" : typed + " ", absl::StrJoin(next, " "));
  }
  for (const CommandHelp& command : commands) {
    for (const OptionHelp& option : command.options) {
      if (option.flags.empty()) continue;
      absl::StrAppendFormat(&script, "complete -c graphrw -n \"__graphrw_typed '%s *'\"",
                            command.name);
      for (absl::string_view flag : option.flags) {
        const bool is_long = absl::StartsWith(flag, "--");
        absl::StrAppend(&script, is_long ? " -l " : " -s ", flag.substr(is_long ? 2 : 1));
      }
      absl::StrAppendFormat(&script, "%s -a '%s' -d '%s'\n", option.value.empty() ? "" : " -r",
                            absl::StrJoin(option.choices, " "),
                            absl::StrReplaceAll(option.description, {{"'", "\\'"}}));
    }
  }
  return script;
}

}  // namespace graphrw::cli
