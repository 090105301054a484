// The commands, rules and graphs that the documentation and the help show all work.
#include <fstream>
#include <set>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "cli/shell.h"
#include "graphrw/graphrw.h"

namespace graphrw {
namespace {

// A fenced block, or one indented line, which counts as shell.
struct Block {
  std::string page;
  std::string language;
  std::string text;
};

std::vector<Block> AllBlocks() {
  std::set<std::string> pages = {"README.md"};
  for (const auto& entry : std::filesystem::directory_iterator("docs")) pages.insert(entry.path());
  std::vector<Block> blocks;
  for (const std::string& page : pages) {
    std::ifstream file(page);
    bool is_fenced = false;
    for (std::string line; std::getline(file, line);) {
      if (line.starts_with("```")) {
        is_fenced = !is_fenced;
        if (is_fenced) blocks.push_back({page, line.substr(3), ""});
      } else if (is_fenced) {
        blocks.back().text += line + "\n";
      } else if (line.starts_with("    ")) {
        blocks.push_back({page, "sh", line});
      }
    }
  }
  return blocks;
}

class Docs : public Shell {
 protected:
  // The files that the documentation takes its reader to have.
  Docs() {
    Put("image.grw", "image = Identity(const f32[1,32,32,3])");
    Output(R"(
      graphrw run image.grw -o image.npy
      graphrw convert model.pb saved_model
      graphrw optimize model.pb -o small.pb
      cp examples/my.rules .)");
  }

  // Runs the lines that start with `graphrw`, and returns how many there were.
  int RunCommands(absl::string_view text) {
    int count = 0;
    const std::string joined = absl::StrReplaceAll(text, {{"\\\n", ""}});
    for (absl::string_view line : absl::StrSplit(joined, '\n')) {
      line = absl::StripPrefix(absl::StripAsciiWhitespace(line), "$ ");
      if (!absl::StartsWith(line, "graphrw ")) continue;
      Output(std::string(line));
      ++count;
    }
    return count;
  }
};

TEST_F(Docs, CommandsRun) {
  int count = 0;
  for (const Block& block : AllBlocks()) {
    SCOPED_TRACE(block.page);
    if (block.language == "sh" || block.language == "console") count += RunCommands(block.text);
  }
  EXPECT_GE(count, 20);
}

TEST_F(Docs, ExamplesInTheHelpRun) {
  // The man page holds the examples of every command.
  const std::string examples = Output(R"(graphrw man | sed -n '/^\.EX/,/^\.EE/p')");
  EXPECT_GE(RunCommands(absl::StrReplaceAll(examples, {{"\\&", ""}, {"\\-", "-"}, {"\\(aq", "'"}})),
            15);
}

TEST_F(Docs, RulesTargetsAndGraphsLoad) {
  std::set<std::string> languages;
  for (const auto& [page, language, text] : AllBlocks()) {
    SCOPED_TRACE(page);
    Put("block", text);
    languages.insert(language);
    if (language == "grw") Output("graphrw print block");
    if (language == "target") Output("graphrw inspect model.pb --target ./block");
    if (language == "rules") Output("graphrw rules list --rules block");
    if (language == "rules" && absl::StrContains(text, " example "))
      Output("graphrw rules check block");
  }
  EXPECT_THAT(languages, testing::IsSupersetOf({"grw", "rules"}));
}

TEST_F(Docs, SayWhatScramblingKeeps) {
  const std::vector<Block> blocks = AllBlocks();
  EXPECT_THAT(blocks, testing::Contains(testing::Field(&Block::text, std::string(kScrambleKeeps))));
}

TEST_F(Docs, TheTransformsHaveTheRulesThatTheyName) {
  const std::string page = std::filesystem::absolute("docs/graph-transforms.md");
  Output("graphrw rules list --disable $(grep -oE '`[a-z]+(-[a-z]+)+`' '" + page +
         "' | tr -d '`' | paste -sd,)");
}

}  // namespace
}  // namespace graphrw
