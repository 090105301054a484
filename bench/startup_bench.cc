// The whole process, on work so small that starting is all of it.
#include <benchmark/benchmark.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <stdexcept>
#include <string>
#include <vector>

#include "absl/strings/str_split.h"

namespace graphrw {
namespace {

namespace fs = std::filesystem;

void Spawn(benchmark::State& state, const std::string& program, const std::string& arguments) {
  std::vector<std::string> words = absl::StrSplit(arguments, ' ', absl::SkipEmpty());
  words.insert(words.begin(), program);
  std::vector<char*> argv(words.size() + 1);
  for (size_t i = 0; i < words.size(); ++i) argv[i] = words[i].data();
  posix_spawn_file_actions_t quiet;
  posix_spawn_file_actions_init(&quiet);
  posix_spawn_file_actions_addopen(&quiet, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  for ([[maybe_unused]] auto iteration : state) {
    pid_t child = 0;
    int status = -1;
    if (posix_spawnp(&child, argv[0], &quiet, nullptr, argv.data(), environ) == 0) {
      waitpid(child, &status, 0);
    }
    if (status != 0) throw std::runtime_error(program + " failed");
  }
  posix_spawn_file_actions_destroy(&quiet);
}

void EmptyProgram(benchmark::State& state) { Spawn(state, "true", ""); }

// It runs from the root of the source tree.
void StartUp(benchmark::State& state, const char* arguments) {
  const fs::path build = fs::read_symlink("/proc/self/exe").parent_path().parent_path();
  Spawn(state, build / "graphrw", arguments);
}

BENCHMARK(EmptyProgram)->UseRealTime();
BENCHMARK_CAPTURE(StartUp, version, "--version")->UseRealTime();
BENCHMARK_CAPTURE(StartUp, print, "print examples/classifier.grw")->UseRealTime();
BENCHMARK_CAPTURE(StartUp, optimize, "optimize examples/classifier.grw -o /dev/null")
    ->UseRealTime();

}  // namespace
}  // namespace graphrw
