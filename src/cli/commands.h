// What each command does, once its arguments are parsed.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "graphrw/graphrw.h"

namespace graphrw::cli {

enum ExitStatus { kDone = 0, kFailed = 1, kWrongUsage = 2, kNotCompared = 3 };

// Each command reads those that it has options for.
struct Arguments {
  std::string input;
  std::string output;
  ModelOptions model;
  RuleOptions rules;
  bool json = false;
  // With `json`, the text for people is also put here.
  std::string* text = nullptr;

  OptimizeOptions optimize;
  std::string report;
  std::vector<std::pair<std::string, std::string>> sample_files;
  bool checks_target = false;
  std::string pattern;
  Question question;
  bool shows_all = false;
  bool shows_shapes = false;
  bool as_dot = false;
  DotOptions dot;
  bool as_markdown = false;
  uint32_t seed = 0;

  std::string second_input;
  std::vector<std::pair<std::string, std::string>> input_files;  // By the name of the input.
  double tolerance = kDefaultTolerance;
  bool verifies = false;
  bool fills_inputs = false;
  bool gives_inputs = false;
  std::string array_output;
};

class Commands {
 public:
  // An error has not been printed yet; the reason for kFailed has.
  using Result = absl::StatusOr<ExitStatus>;
  using Command = Result (Commands::*)();

  explicit Commands(Arguments arguments) : arguments_(std::move(arguments)) {}

  // Runs `command`, and makes sure that its input stayed whole and its output arrived.
  ExitStatus Execute(Command command);

  Result Optimize();
  Result Inspect();
  Result Convert();
  Result Print();
  Result Match();
  Result Explain();
  Result Scramble();
  Result Run();
  Result Verify();
  Result ListRules();
  Result CheckRules();

 private:
  absl::StatusOr<Model*> Load(const std::string& path);
  // For a command that takes the whole model, unless the user picks a part.
  absl::StatusOr<Model*> LoadPart(const std::string& path);
  // The files that the options name to be read, apart from models.
  std::vector<std::string> OptionFiles() const;
  // Those, and the files of every model that has been loaded.
  std::vector<std::string> FilesRead() const;
  // These fail where an output would mislead, or would destroy a file that is being read.
  absl::Status CheckOutput(const Model& model) const;
  absl::Status CheckReport() const;
  absl::StatusOr<int64_t> Save(Model& model) const;
  absl::StatusOr<Trial> ReadTrial(const Model& model);
  template <typename... Results>
  void Show(const Results&... results) const;

  Arguments arguments_;
  // They outlive the command, since freeing a large graph takes longer than exiting.
  std::deque<Model> models_;
  std::optional<Rules> rules_;
};

}  // namespace graphrw::cli
