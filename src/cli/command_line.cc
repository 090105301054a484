#include "cli/command_line.h"

#include <CLI/CLI.hpp>
#include <cmath>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "cli/manual.h"
#include "cli/option_values.h"
#include "cli/terminal.h"
#include "support/names.h"

namespace graphrw::cli {
namespace {

using CLI::App;
using Strings = std::vector<std::string>;

// An option that may be given many times, with one value each.
CLI::Option* AddRepeated(App& app, const std::string& flag, const char* value, const char* help,
                         std::function<void(const std::string&)> take) {
  const CLI::callback_t take_all = [take = std::move(take)](const Strings& values) {
    for (const std::string& text : values) take(text);
    return true;
  };
  return app.add_option(flag, take_all, help, false)->type_name(value)->take_all();
}

void AddNames(App& app, const std::string& flag, Strings& names, const char* help) {
  AddRepeated(app, flag, "NAME,...", help, [&names, flag](const std::string& list) {
    const Strings more = ParseNames(list);
    if (more.empty()) throw CLI::ValidationError(flag, "it needs a name");
    names.insert(names.end(), more.begin(), more.end());
  });
}

// `take` tells whether the text has the `form`.
CLI::Option* AddFormatted(App& app, const std::string& flag, const char* form, const char* help,
                          const std::function<bool(const std::string&)>& take) {
  return AddRepeated(app, flag, form, help, [=](const std::string& text) {
    if (take(text)) return;
    throw CLI::ValidationError(flag, absl::StrCat("expected ", form, ", found ", Quoted(text)));
  });
}

// Declares the commands to CLI11, which fills in `invocation`.
class Grammar {
 public:
  explicit Grammar(Invocation& invocation)
      : invocation_(invocation), arguments_(invocation.arguments) {
    app_.set_version_flag("--version", absl::StrCat("graphrw ", Version()), "Print the version");
    app_.set_help_flag("-h,--help", "Print this help");
    app_.require_subcommand(0, 1);
    app_.get_formatter()->label("SUBCOMMAND", "COMMAND");
    app_.get_formatter()->column_width(28);
    app_.footer(
        "A model is a GraphDef (.pb, .pbtxt), a graph in the text form (.grw), a SavedModel "
        "folder,\nor a checkpoint's .meta file. `graphrw COMMAND --help` has examples.");
    AddOptimize();
    AddInspect();
    AddPrint();
    AddConvert();
    AddMatch();
    AddExplain();
    AddRun();
    AddVerify();
    AddRules();
    AddScramble();
    AddManuals();
  }

  // Nothing where a command is to be run.
  std::optional<ExitStatus> Parse(int argc, const char* const* argv) {
    try {
      app_.parse(argc, argv);
      if (invocation_.command != nullptr) return std::nullopt;
      if (!manual_) throw CLI::RequiredError("a command");
      Write(manual_(Describe(app_, "")));
      return kDone;
    } catch (const CLI::Success& request) {
      app_.exit(request);
      return kDone;
    } catch (const CLI::ParseError& error) {
      ReportUsageError(error.what());
      return kWrongUsage;
    }
  }

 private:
  App& AddCommand(App& parent, const char* name, const char* description, Commands::Command run,
                  std::initializer_list<absl::string_view> examples) {
    App& app = *parent.add_subcommand(name, description)->group("Commands");
    app.footer(absl::StrCat("Examples:\n  ", absl::StrJoin(examples, "\n  ")));
    app.preparse_callback([this, run](size_t /*remaining*/) { invocation_.command = run; });
    return app;
  }

  static CLI::Option* AddText(App& app, const char* flag, const char* value, std::string& text,
                              const char* help) {
    auto is_given = [](const std::string& given) { return given.empty() ? "it is empty" : ""; };
    return app.add_option(flag, text, help)->type_name(value)->check(is_given);
  }

  void AddInput(App& app) { AddText(app, "IN", "", arguments_.input, "The model")->required(); }

  void AddOutput(App& app, const char* flag) {
    AddText(app, flag, flag[0] == '-' ? "OUT" : "", arguments_.output,
            "What to write: .pb, .pbtxt, .grw, .onnx, or a folder for a SavedModel")
        ->required();
  }

  void AddModelOptions(App& app) {
    ModelOptions& model = arguments_.model;
    AddNames(app, "--inputs", model.inputs, "What will be fed; the graph is cut there");
    AddNames(app, "--outputs", model.outputs,
             "What will be fetched; by default the evident outputs");
    AddFormatted(app, "--shape", "NAME=1,?,3", "Give an input a shape",
                 [&model](const std::string& text) { return ParseShapes(text, model.shapes); });
    AddFormatted(app, "--set", "NAME=VALUE", "Make an input a constant",
                 [&model](const std::string& text) {
                   return !model.constants.emplace_back(ParseAssignment(text)).first.empty();
                 });
    AddText(app, "--signature", "NAME", model.signature, "The signature of a SavedModel to keep");
    AddNames(app, "--tags", model.tags, "The graph of a SavedModel to read");
    AddText(app, "--checkpoint", "PREFIX", model.checkpoint,
            "Take the variables' values from this checkpoint");
  }

  void AddEdits(App& app) {
    ModelOptions& model = arguments_.model;
    app.add_flag("--clear-devices", model.clears_devices, "Remove every device and colocation");
    app.add_flag("--strip-checks", model.strips_checks,
                 "Remove assertions, CheckNumerics, prints and summaries");
    app.add_flag("--expose-state", model.exposes_state,
                 "Make each written variable v an input v and an output v_next");
    AddFormatted(app, "--rename", "OLD=NEW", "Rename an input or an output",
                 [&model](const std::string& text) {
                   const auto& [old_name, name] = model.renames.emplace_back(ParseAssignment(text));
                   return !old_name.empty() && !name.empty();
                 });
  }

  CLI::Option* AddTarget(App& app, const char* help) {
    return AddText(app, "--target", "TARGET", arguments_.rules.target, help);
  }

  void AddRuleFiles(App& app, const char* flag, const char* value, const char* help) {
    AddRepeated(app, flag, value, help,
                [this](const std::string& path) { arguments_.rules.files.push_back(path); });
  }

  void AddRuleOptions(App& app) {
    AddTarget(app, "portable (the default), tensorflow, onednn, onnx, opencv, or a target file");
    AddRuleFiles(app, "--rules", "FILE", "Add the rules in this file");
    AddNames(app, "--enable", arguments_.rules.enable, "Turn on rules, or built-in files of them");
    AddNames(app, "--disable", arguments_.rules.disable, "Turn them off");
  }

  void AddDeclarations(App& app) {
    AddRuleFiles(app, "--rules", "FILE", "Take the declarations of custom ops from this file");
    AddTarget(app, "Or take them from this target, on which `verify` then checks that B runs")
        ->each([this](const std::string& /*name*/) { arguments_.checks_target = true; });
  }

  CLI::Option* AddJson(App& app) {
    return app.add_flag("--json", arguments_.json, "Report in JSON");
  }
  void AddAll(App& app) { app.add_flag("--all", arguments_.shows_all, "Do not cut lists short"); }

  CLI::Option* AddSeed(App& app) {
    return app.add_option("--seed", arguments_.seed, "For the random values (default 0)")
        ->type_name("N");
  }

  CLI::Option* AddInputFiles(App& app) {
    return AddFormatted(
        app, "--input", "NAME=FILE",
        "Feed an input from a .npy or .npz file, or a string input any file's bytes",
        [&files = arguments_.input_files](const std::string& text) {
          return !files.emplace_back(ParseAssignment(text)).second.empty();
        });
  }

  static CLI::Option* AddShare(App& app, const char* flag, double& value, const char* help) {
    // No error exceeds a NaN, so that would pass anything.
    auto is_valid = [](const std::string& text) {
      double share = 0;
      return absl::SimpleAtod(text, &share) && share >= 0 && std::isfinite(share)
                 ? ""
                 : "it is a number from 0 up";
    };
    return app.add_option(flag, value, help)->type_name("X")->check(is_valid);
  }

  CLI::Option* AddTolerance(App& app) {
    return AddShare(app, "--tolerance", arguments_.tolerance,
                    "The error allowed, as a share of the largest value (default 1e-4)");
  }

  static void AddType(App& app, const char* flag, std::optional<DType>& type,
                      const std::map<std::string, DType>& names, const char* help) {
    const std::string form =
        absl::StrJoin(names, "|", [](std::string* text, const auto& name) { *text += name.first; });
    AddRepeated(app, flag, "TYPE", help, [=, &type](const std::string& text) {
      const auto found = names.find(absl::AsciiStrToLower(text));
      if (found == names.end())
        throw CLI::ValidationError(flag, absl::StrCat("expected ", form, ", found ", Quoted(text)));
      type = found->second;
    });
  }

  void AddPrecision(App& app) {
    PrecisionOptions& precision = arguments_.optimize.precision;
    AddType(app, "--precision", precision.arithmetic,
            {{"float32", DType::kF32}, {"bfloat16", DType::kBF16}, {"int8", DType::kI8}},
            "The narrowest type to compute in: float32, bfloat16 or int8");
    AddType(app, "--weights", precision.weights, {{"float16", DType::kF16}, {"int8", DType::kI8}},
            "Store the weights as float16 or int8");
    AddFormatted(app, "--samples", "NAME=FILE",
                 "Real inputs to calibrate and measure on, one in each row",
                 [&files = arguments_.sample_files](const std::string& text) {
                   return !files.emplace_back(ParseAssignment(text)).second.empty();
                 });
    AddShare(app, "--max-error", precision.max_error,
             "The error that --precision and --weights may cause (default 0.05)");
  }

  void AddOptimize() {
    App& app =
        AddCommand(app_, "optimize", "Make a model smaller and faster", &Commands::Optimize,
                   {"graphrw optimize model.pb -o small.pb",
                    "graphrw optimize saved_model -o frozen.pb --target opencv",
                    "graphrw optimize model.pb -o fixed.pb --shape image=1,32,32,3 --verify"});
    AddInput(app);
    AddOutput(app, "-o,--output");
    AddModelOptions(app);
    AddEdits(app);
    AddRuleOptions(app);
    AddPrecision(app);
    CLI::Option* verify = app.add_flag("--verify", arguments_.verifies,
                                       "Run both models, and write nothing if they differ");
    for (CLI::Option* option : {AddInputFiles(app), AddSeed(app), AddTolerance(app)})
      option->needs(verify);
    AddText(app, "--report", "FILE", arguments_.report, "Write an HTML page on what was done");
    AddAll(app);
    AddJson(app);
    app.callback([this, &app] {
      if (app.count("--samples") + app.count("--max-error") > 0 &&
          !arguments_.optimize.precision.is_asked_for())
        throw CLI::ValidationError("--samples and --max-error need --precision or --weights");
      if (app.count("--target") == 0 && Model::FormatFor(arguments_.output) == Format::kOnnx)
        arguments_.rules.target = "onnx";
    });
  }

  void AddInspect() {
    App& app = AddCommand(app_, "inspect", "Show a model's inputs, outputs, ops, weights and FLOPs",
                          &Commands::Inspect,
                          {"graphrw inspect model.pb", "graphrw inspect model.pb --target opencv"});
    AddInput(app);
    AddModelOptions(app);
    AddTarget(app, "Also show what will not run on this target, and what each part costs")
        ->each([this](const std::string& /*name*/) { arguments_.checks_target = true; });
    AddAll(app);
    AddJson(app);
  }

  void AddPrint() {
    App& app = AddCommand(app_, "print", "Show a model as text, or for Graphviz", &Commands::Print,
                          {"graphrw print model.pb --shapes",
                           "graphrw print model.pb --dot --around conv --radius 2"});
    AddInput(app);
    AddModelOptions(app);
    app.add_flag("--shapes", arguments_.shows_shapes, "Show each node's types and shapes");
    app.add_flag("--all", arguments_.shows_all, "Show large weights too, so that the text parses");
    CLI::Option* dot = app.add_flag("--dot", arguments_.as_dot, "Write Graphviz's language");
    CLI::Option* around =
        AddText(app, "--around", "NODE", arguments_.dot.around, "Draw only what is near this node");
    around->needs(dot);
    app.add_option("--radius", arguments_.dot.radius, "How many edges away is near (default 2)")
        ->type_name("N")
        ->check(CLI::Range(0, 1 << 30).description(""))
        ->needs(around);
  }

  void AddConvert() {
    App& app = AddCommand(
        app_, "convert", "Write a model in another format", &Commands::Convert,
        {"graphrw convert model.pb model.pbtxt", "graphrw convert saved_model frozen.pb"});
    AddInput(app);
    AddOutput(app, "OUT");
    AddModelOptions(app);
    AddEdits(app);
  }

  void AddMatch() {
    App& app = AddCommand(app_, "match", "List where a pattern occurs", &Commands::Match,
                          {"graphrw match 'Conv2D(x, w: const)' model.pb",
                           "graphrw match 'Mul(a, b) if rank(b) == 1' model.pb"});
    AddText(app, "PATTERN", "", arguments_.pattern, "In the rule language")->required();
    AddInput(app);
    AddModelOptions(app);
    AddRuleFiles(app, "--rules", "FILE", "Take named patterns and families from this file too");
    AddJson(app);
  }

  void AddExplain() {
    App& app = AddCommand(
        app_, "explain", "Tell where a rule fires, and why it does not elsewhere",
        &Commands::Explain,
        {"graphrw explain model.pb --rule fold-constants", "graphrw explain model.pb --node conv"});
    AddInput(app);
    AddText(app, "--rule", "NAME", arguments_.question.rule, "Ask about this rule");
    AddText(app, "--node", "NAME", arguments_.question.node, "Ask about this node");
    AddModelOptions(app);
    AddRuleOptions(app);
    AddAll(app);
    AddJson(app);
    app.callback([&question = arguments_.question] {
      if (question.rule.empty() && question.node.empty()) {
        throw CLI::RequiredError("--rule or --node");
      }
    });
  }

  void AddRun() {
    App& app =
        AddCommand(app_, "run", "Compute a model's outputs, without TensorFlow", &Commands::Run,
                   {"graphrw run model.pb --input image=image.npy -o y.npy",
                    "graphrw run model.pb --random --outputs conv"});
    AddInput(app);
    AddInputFiles(app);
    CLI::Option* random =
        app.add_flag("--random", arguments_.fills_inputs, "Feed the other inputs random values");
    AddSeed(app)->needs(random);
    app.add_flag("--show-inputs", arguments_.gives_inputs,
                 "Give those values in place of the outputs, and run nothing")
        ->needs(random);
    AddText(app, "-o,--output", "OUT", arguments_.array_output,
            "Write the output to a .npy file, or each output into a folder");
    AddDeclarations(app);
    AddModelOptions(app);
    AddJson(app);
  }

  void AddVerify() {
    App& app =
        AddCommand(app_, "verify", "Check that two models compute the same", &Commands::Verify,
                   {"graphrw verify model.pb small.pb",
                    "graphrw verify model.pb small.pb --input image=image.npy"});
    AddText(app, "A", "", arguments_.input, "The model that is right")->required();
    AddText(app, "B", "", arguments_.second_input, "The model to check")->required();
    AddInputFiles(app);
    AddSeed(app);
    AddTolerance(app);
    AddDeclarations(app);
    AddModelOptions(app);
    AddAll(app);
    AddJson(app);
  }

  void AddRules() {
    App& rules = AddCommand(app_, "rules", "List or check rules", nullptr, {"graphrw rules list"});
    App& list = AddCommand(rules, "list", "List the rules, each with its law", &Commands::ListRules,
                           {"graphrw rules list --target onednn"});
    AddRuleOptions(list);
    list.add_flag("--markdown", arguments_.as_markdown, "The built-in rules of every target")
        ->excludes(AddJson(list));

    App& check = AddCommand(
        rules, "check", "Test rules on their examples, and on variations of them",
        &Commands::CheckRules,
        {"graphrw rules check my.rules", "graphrw rules check --rule drop-pass-through"});
    AddRuleFiles(check, "FILE", "", "The rules to test; by default the built-in ones");
    AddText(check, "--rule", "NAME", arguments_.question.rule, "Test only this rule");
    AddTarget(check, "The target to test them for (default portable)");
    AddSeed(check);
    check.add_flag("--all", arguments_.shows_all, "List the rules that pass too");
    AddJson(check);
  }

  void AddScramble() {
    App& app = AddCommand(app_, "scramble", "Give a model random weights, so that it can be shared",
                          &Commands::Scramble, {"graphrw scramble model.pb -o public.pb"});
    AddInput(app);
    AddOutput(app, "-o,--output");
    AddSeed(app);
    AddModelOptions(app);
    AddJson(app);
  }

  void AddManuals() {
    App& completion = AddCommand(app_, "completion", "Print a completion script for a shell",
                                 nullptr, {"source <(graphrw completion bash)"});
    AddRepeated(completion, "SHELL", "", "bash, zsh or fish", [this](const std::string& shell) {
      const auto script = shells_.find(shell);
      if (script == shells_.end()) throw CLI::ValidationError("SHELL is bash, zsh or fish");
      manual_ = script->second;
    })->required();
    AddCommand(app_, "man", "Print the man page", nullptr, {"graphrw man >graphrw.1"})
        .callback([this] { manual_ = ManPage; });
  }

  OptionHelp Describe(const CLI::Option& option) const {
    OptionHelp help;
    for (const std::string& name : option.get_snames()) help.flags.push_back("-" + name);
    for (const std::string& name : option.get_lnames()) help.flags.push_back("--" + name);
    if (option.get_expected_min() > 0) help.value = option.get_type_name();
    if (option.get_positional()) help.value = option.get_name();
    help.description = option.get_description();
    if (help.value == "TARGET") help.choices = Rules::BuiltInTargets();
    if (help.value != "SHELL") return help;
    for (const auto& [shell, script] : shells_) help.choices.push_back(shell);
    return help;
  }

  std::vector<CommandHelp> Describe(const App& parent, const std::string& prefix) const {
    std::vector<CommandHelp> commands;
    for (const App* app : parent.get_subcommands({})) {
      const std::vector<CommandHelp> inner = Describe(*app, app->get_name() + " ");
      commands.insert(commands.end(), inner.begin(), inner.end());
      if (!inner.empty()) continue;
      commands.push_back({prefix + app->get_name(), app->get_description(), {}, app->get_footer()});
      for (const CLI::Option* option : app->get_options()) {
        if (option != app->get_help_ptr()) commands.back().options.push_back(Describe(*option));
      }
    }
    return commands;
  }

  // A word that nothing took explains more than what then seems to be missing.
  void ReportUsageError(std::string message) const {
    const App* app = &app_;
    std::string command = "graphrw";
    while (!app->get_subcommands().empty()) {
      app = app->get_subcommands()[0];
      command += " " + app->get_name();
    }
    if (const Strings stray = app_.remaining(/*recurse=*/true); !stray.empty()) {
      Strings known;
      for (const App* inner : app->get_subcommands({})) known.push_back(inner->get_name());
      const std::string word = stray[0].substr(0, stray[0].find('='));
      const char* what = absl::StartsWith(word, "-") ? "unknown option "
                         : known.empty()             ? "unexpected argument "
                                                     : "unknown command ";
      for (const CLI::Option* option : app->get_options()) {
        if (option->nonpositional()) known.push_back(option->get_name());
      }
      message = absl::StrCat(
          what, Quoted(word),
          DidYouMean(word, std::vector<absl::string_view>(known.begin(), known.end())));
    }
    PrintError(absl::StrCat(message, "\nSee `", command, " --help`."));
  }

  using Manual = std::string (*)(const std::vector<CommandHelp>&);
  const std::map<std::string, Manual> shells_ = {
      {"bash", BashCompletion}, {"fish", FishCompletion}, {"zsh", ZshCompletion}};

  Invocation& invocation_;
  Arguments& arguments_;
  App app_{"graphrw rewrites TensorFlow graphs.", "graphrw"};
  Manual manual_ = nullptr;
};

}  // namespace

std::variant<Invocation, ExitStatus> ParseCommandLine(int argc, const char* const* argv) {
  Invocation invocation;
  if (std::optional<ExitStatus> status = Grammar(invocation).Parse(argc, argv)) return *status;
  return invocation;
}

}  // namespace graphrw::cli
