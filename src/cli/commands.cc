#include "cli/commands.h"

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <future>
#include <new>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "cli/arrays.h"
#include "cli/json.h"
#include "cli/rule_list.h"
#include "cli/terminal.h"
#include "cli/text.h"
#include "support/names.h"
#include "support/status.h"

namespace graphrw::cli {
namespace {

template <typename Work>
auto WithProgress(const char* activity, Work work) {
  const Progress progress(activity);
  return work();
}

}  // namespace

ExitStatus Commands::Execute(Command command) {
  Result result;
  try {
    result = (this->*command)();
  } catch (const std::bad_alloc&) {
    result = absl::ResourceExhaustedError("out of memory");
  }
  // A changed input is the cause of whatever else went wrong. Saving has checked for one, and may
  // since have replaced the input itself.
  for (const Model& model : models_) {
    if (result.ok() && !arguments_.output.empty()) break;
    if (absl::Status status = model.CheckFilesUnchanged(); !status.ok()) result = status;
  }
  if (result.ok() && (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)) {
    result = Invalid("cannot write to stdout: ", std::strerror(errno));
  }
  if (result.ok()) return *result;
  if (!CouldNotCompare(result.status())) {
    PrintError(result.status().message());
    return kFailed;
  }
  PrintError(absl::StrCat(result.status().message(), "\n",
                          arguments_.output.empty() ? "" : "Nothing was written. ",
                          "Try real inputs with --input, their sizes with --shape, or a part of "
                          "the model with --inputs and --outputs",
                          arguments_.output.empty() ? "." : "; or leave --verify out."));
  return kNotCompared;
}

absl::StatusOr<Model*> Commands::Load(const std::string& path) {
  const Progress progress("reading");
  ModelOptions options = arguments_.model;
  if (!arguments_.output.empty()) options.all_signatures = Model::SavesAsFolder(arguments_.output);
  ASSIGN_OR_RETURN(Model model, Model::Load(path, options));
  return &models_.emplace_back(std::move(model));
}

absl::StatusOr<Model*> Commands::LoadPart(const std::string& path) {
  ASSIGN_OR_RETURN(Model* const model, Load(path));
  if (arguments_.model.ChoosesAPart() || arguments_.model.Edits()) RETURN_IF_ERROR(model->Prune());
  return model;
}

std::vector<std::string> Commands::OptionFiles() const {
  std::vector<std::string> files = arguments_.rules.files;
  const std::string& target = arguments_.rules.target;
  if (!absl::c_linear_search(Rules::BuiltInTargets(), absl::AsciiStrToLower(target))) {
    files.push_back(target);
  }
  for (const auto& [name, path] : arguments_.input_files) files.push_back(path);
  for (const auto& [name, path] : arguments_.sample_files) files.push_back(path);
  if (rules_) absl::c_copy(rules_->included_files(), std::back_inserter(files));
  return files;
}

std::vector<std::string> Commands::FilesRead() const {
  std::vector<std::string> files = OptionFiles();
  for (const Model& model : models_) absl::c_move(model.files(), std::back_inserter(files));
  return files;
}

absl::Status Commands::CheckOutput(const Model& model) const {
  RETURN_IF_ERROR(CheckSpares(arguments_.output, OptionFiles()));
  return model.CheckSavePath(arguments_.output);
}

absl::Status Commands::CheckReport() const {
  const std::string& report = arguments_.report;
  if (report.empty()) return absl::OkStatus();
  RETURN_IF_ERROR(CheckSpares(report, FilesRead()));
  // It may lie in a SavedModel's folder, but not take the place of that or of its files.
  const std::string& output = arguments_.output;
  const bool shares_stream = IsStandardOutput(report) && IsStandardOutput(output);
  const bool is_in_output =
      Model::SavesAsFolder(output)
          ? IsAtOrWithin(output, report) || IsAtOrWithin(report, output + "/assets")
          : IsAtOrWithin(report, output);
  if (shares_stream || is_in_output) {
    return Invalid(report, ": the report needs a file of its own, not the model's");
  }
  RETURN_IF_ERROR(CheckExtension(report, {".html", ".htm"}, "the report is an .html file"));
  return CheckWritable(report);
}

absl::StatusOr<int64_t> Commands::Save(Model& model) const {
  ASSIGN_OR_RETURN(const int64_t bytes,
                   WithProgress("writing", [&] { return model.Save(arguments_.output); }));
  for (const std::string& note : model.Notes(arguments_.output)) PrintNote(note);
  return bytes;
}

absl::StatusOr<Trial> Commands::ReadTrial(const Model& model) {
  if (!rules_ && (arguments_.checks_target || !arguments_.rules.files.empty())) {
    ASSIGN_OR_RETURN(rules_, Rules::Load(arguments_.rules));
  }
  Trial trial = {.seed = arguments_.seed,
                 .tolerance = arguments_.tolerance,
                 .rules = rules_ ? &*rules_ : nullptr};
  ASSIGN_OR_RETURN(trial.inputs, ReadInputs(model, arguments_.input_files));
  return trial;
}

template <typename... Results>
void Commands::Show(const Results&... results) const {
  // It would become part of the file.
  for (const std::string* path :
       {&arguments_.output, &arguments_.report, &arguments_.array_output}) {
    if (IsStandardOutput(*path)) return;
  }
  if (!arguments_.json) return PrintText(results..., arguments_.shows_all);
  PrintJson(results...);
  if (arguments_.text == nullptr) return;
  const Recording recording(*arguments_.text, *arguments_.text);
  PrintText(results..., arguments_.shows_all);
}

Commands::Result Commands::Optimize() {
  // Parsing the rules takes about as long as reading a typical model.
  auto rules =
      std::async(std::launch::async | std::launch::deferred, Rules::Load, arguments_.rules);
  absl::StatusOr<Model*> loaded = Load(arguments_.input);
  ASSIGN_OR_RETURN(rules_, rules.get());
  ASSIGN_OR_RETURN(Model* const model, std::move(loaded));
  RETURN_IF_ERROR(CheckOutput(*model));
  RETURN_IF_ERROR(CheckReport());
  arguments_.optimize.restores_on_failure = false;
  arguments_.optimize.renders_html = !arguments_.report.empty();
  ASSIGN_OR_RETURN(arguments_.optimize.precision.samples,
                   ReadInputs(*model, arguments_.sample_files));
  if (arguments_.verifies) {
    ASSIGN_OR_RETURN(arguments_.optimize.verify, ReadTrial(*model));
  }
  ASSIGN_OR_RETURN(const Report report, WithProgress("optimizing", [&] {
                     return graphrw::Optimize(*model, *rules_, arguments_.optimize);
                   }));
  ASSIGN_OR_RETURN(const int64_t bytes, Save(*model));
  if (!report.html.empty()) RETURN_IF_ERROR(WriteFile(arguments_.report, report.html));
  Show(report, Files{arguments_.input, model->loaded_size(), arguments_.output, bytes});
  return kDone;
}

Commands::Result Commands::Inspect() {
  std::optional<Rules> rules;
  if (arguments_.checks_target) {
    ASSIGN_OR_RETURN(rules, Rules::Load(arguments_.rules));
  }
  arguments_.model.all_signatures = true;
  ASSIGN_OR_RETURN(Model* const model, Load(arguments_.input));
  ASSIGN_OR_RETURN(const Inspection inspection, WithProgress("inspecting", [&] {
                     return graphrw::Inspect(*model, rules ? &*rules : nullptr);
                   }));
  Show(inspection);
  return kDone;
}

Commands::Result Commands::Convert() {
  ASSIGN_OR_RETURN(Model* const model, LoadPart(arguments_.input));
  RETURN_IF_ERROR(Save(*model).status());
  return kDone;
}

Commands::Result Commands::Print() {
  arguments_.model.all_signatures = true;
  ASSIGN_OR_RETURN(Model* const model, LoadPart(arguments_.input));
  if (arguments_.as_dot) {
    ASSIGN_OR_RETURN(const std::string dot, ToDot(*model, arguments_.dot));
    Write(dot);
    return kDone;
  }
  if (arguments_.shows_shapes) InferShapes(*model);
  PrintModule(model->module(),
              {.abbreviate_weights = !arguments_.shows_all, .show_shapes = arguments_.shows_shapes},
              Write);
  return kDone;
}

Commands::Result Commands::Match() {
  arguments_.model.all_signatures = true;
  ASSIGN_OR_RETURN(const Rules rules, Rules::Load(arguments_.rules));
  ASSIGN_OR_RETURN(Model* const model, LoadPart(arguments_.input));
  ASSIGN_OR_RETURN(const std::vector<graphrw::Match> matches, WithProgress("matching", [&] {
                     return FindMatches(*model, rules, arguments_.pattern);
                   }));
  Show(matches);
  return kDone;
}

Commands::Result Commands::Explain() {
  arguments_.model.all_signatures = true;
  ASSIGN_OR_RETURN(const Rules rules, Rules::Load(arguments_.rules));
  ASSIGN_OR_RETURN(Model* const model, Load(arguments_.input));
  ASSIGN_OR_RETURN(const Explanation explanation, WithProgress("optimizing", [&] {
                     return graphrw::Explain(*model, rules, arguments_.question);
                   }));
  Show(explanation);
  return kDone;
}

Commands::Result Commands::Scramble() {
  ASSIGN_OR_RETURN(Model* const model, LoadPart(arguments_.input));
  if (!CheckSpares(arguments_.output, model->files()).ok()) {
    return Invalid(arguments_.output, ": scrambling a model over itself would lose its weights");
  }
  ASSIGN_OR_RETURN(const Scrambling summary, WithProgress("scrambling", [&] {
                     return graphrw::Scramble(*model, arguments_.seed);
                   }));
  RETURN_IF_ERROR(Save(*model).status());
  Show(summary);
  return kDone;
}

Commands::Result Commands::Run() {
  ASSIGN_OR_RETURN(Model* const model, Load(arguments_.input));
  ASSIGN_OR_RETURN(Trial trial, ReadTrial(*model));
  if (arguments_.fills_inputs) {
    ASSIGN_OR_RETURN(trial.inputs, RandomInputs(*model, trial));
  }
  std::vector<Array> arrays;
  if (arguments_.gives_inputs) {
    for (const auto& [name, value] : trial.inputs) arrays.push_back({name, value});
  } else {
    ASSIGN_OR_RETURN(const std::vector<Tensor> values, WithProgress("running", [&] {
                       return graphrw::Run(*model, trial.inputs, trial.rules);
                     }));
    for (size_t i = 0; i < values.size(); ++i) arrays.push_back({model->outputs()[i], values[i]});
  }
  if (!arguments_.array_output.empty()) {
    RETURN_IF_ERROR(model->CheckFilesUnchanged());
    RETURN_IF_ERROR(SaveArrays(arrays, arguments_.array_output, FilesRead()));
  }
  Show(arrays);
  return kDone;
}

Commands::Result Commands::Verify() {
  ASSIGN_OR_RETURN(Model* const expected, Load(arguments_.input));
  ASSIGN_OR_RETURN(const Trial trial, ReadTrial(*expected));
  // These choose from a SavedModel, and a graph that was frozen from one has no choice left.
  if (std::error_code ignored; !std::filesystem::is_directory(arguments_.second_input, ignored)) {
    arguments_.model.signature.clear();
    arguments_.model.tags.clear();
  }
  arguments_.model.checkpoint.clear();
  ASSIGN_OR_RETURN(Model* const actual, Load(arguments_.second_input));
  ASSIGN_OR_RETURN(const Comparison comparison,
                   WithProgress("running", [&] { return Compare(*expected, *actual, trial); }));
  Show(comparison);
  return comparison.same() ? kDone : kFailed;
}

Commands::Result Commands::ListRules() {
  if (arguments_.as_markdown) {
    RETURN_IF_ERROR(PrintRulePage());
    return kDone;
  }
  ASSIGN_OR_RETURN(const Rules rules, Rules::Load(arguments_.rules));
  Show(rules);
  return kDone;
}

Commands::Result Commands::CheckRules() {
  ASSIGN_OR_RETURN(const Rules rules, Rules::Load(arguments_.rules));
  const std::vector<std::string>& files = arguments_.rules.files;
  std::vector<CheckedRule> checked;
  if (!arguments_.question.rule.empty()) {
    ASSIGN_OR_RETURN(checked.emplace_back().rule, rules.Find(arguments_.question.rule));
  } else {
    for (const Rule& rule : rules.all()) {
      // Such a rule is built in for the sake of another target, and makes ops that this one lacks.
      const bool is_for_others = rule.body == nullptr && rule.is_opt_in &&
                                 rule.stage != Rule::kAlways && !rules.IsEnabled(rule);
      if (files.empty() ? !is_for_others : absl::c_linear_search(files, FileOf(rule)))
        checked.push_back({&rule});
    }
  }
  if (checked.empty()) return Invalid(files[0], ": there is no rule in it to check");
  WithProgress("checking", [&] {
    for (auto& [rule, check] : checked) check = CheckRule(rules, *rule, arguments_.seed);
  });
  Show(checked);
  return absl::c_all_of(checked, [](auto& one) { return one.check.passed(); }) ? kDone : kFailed;
}

}  // namespace graphrw::cli
