
#include <csignal>
#include <cstdlib>
#include <utility>

#include "cli/command_line.h"
#include "cli/commands.h"
#include "support/platform.h"

int main(int argc, char** argv) {
  using namespace graphrw::cli;
  // A write past the limit on file size then fails with a message, and is cleaned up.
  std::signal(SIGXFSZ, SIG_IGN);
  graphrw::PrepareHeap();
  graphrw::Model::ExitWhenAFileIsCutShort();
  graphrw::CleanUpWhenInterrupted();

  auto parsed = ParseCommandLine(argc, argv);
  auto* invocation = std::get_if<Invocation>(&parsed);
  if (invocation == nullptr) return *std::get_if<ExitStatus>(&parsed);
  Commands commands(std::move(invocation->arguments));
  // Unlike a return, this does not destroy `commands` and the models in it.
  std::exit(commands.Execute(invocation->command));
}
