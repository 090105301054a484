// The commands and their options.
#pragma once

#include <variant>

#include "cli/commands.h"

namespace graphrw::cli {

struct Invocation {
  Commands::Command command = nullptr;
  Arguments arguments;
};

// An exit status where nothing is left to do: it has printed help, or what is wrong.
std::variant<Invocation, ExitStatus> ParseCommandLine(int argc, const char* const* argv);

}  // namespace graphrw::cli
