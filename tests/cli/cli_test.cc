// What all commands share: usage, errors, help and the terminal.

#include "cli/shell.h"

namespace graphrw {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

TEST_F(Shell, WrongUsageExitsWithTwo) {
  EXPECT_TRUE(Fails("graphrw", 2, "a command is required"));
  EXPECT_TRUE(Fails("graphrw optimze model.pb", 2, "did you mean 'optimize'"));
  EXPECT_TRUE(Fails("graphrw rules lsit", 2, "did you mean 'list'"));
  EXPECT_TRUE(Fails("graphrw optimize model.pb", 2, "--output is required"));
  EXPECT_TRUE(Fails("graphrw optimize model.pb -o a.pb --ouputs=y", 2, "did you mean '--outputs'"));
  EXPECT_TRUE(Fails("graphrw inspect model.pb other.pb", 2, "unexpected argument 'other.pb'"));
  EXPECT_TRUE(Fails("graphrw inspect model.pb --shape image=1,x", 2, "expected NAME=1,?,3"));
  EXPECT_TRUE(Fails("graphrw inspect model.pb --set image", 2, "expected NAME=VALUE"));
  EXPECT_TRUE(Fails("graphrw inspect model.pb --outputs ''", 2, "it needs a name"));
  EXPECT_TRUE(Fails("graphrw explain model.pb", 2, "--rule or --node"));
  EXPECT_TRUE(Fails("graphrw verify model.pb model.pb --tolerance nan", 2, "--tolerance"));
  EXPECT_TRUE(Fails("graphrw completion ksh", 2, "bash, zsh or fish"));
}

TEST_F(Shell, BadInputExitsWithOneAndLeavesTheOutput) {
  Put("out.pb", "precious");
  Put("empty.pb", "");
  Put("words.pb", "Dear reader,\n");
  Put("dangling.pbtxt",
      "node { name: 'y' op: 'Neg' input: 'x' attr { key: 'T' value { type: 1 } } }");
  Put("bad.rules", "rule r\n  Neg(x) => y\n");
  Output("head -c 700 model.pb >short.pb");
  for (const char* file : {"missing.pb", "empty.pb", "words.pb", "dangling.pbtxt", "short.pb"}) {
    EXPECT_TRUE(Fails(std::string("graphrw optimize -o out.pb ") + file, 1, file));
  }
  const std::string optimize = "graphrw optimize model.pb -o out.pb ";
  EXPECT_TRUE(Fails(optimize + "--outputs logit", 1, "did you mean 'logits'"));
  EXPECT_TRUE(Fails(optimize + "--target portabel", 1, "did you mean 'portable'"));
  EXPECT_TRUE(Fails(optimize + "--disable fold-constant", 1, "did you mean 'fold-constants'"));
  EXPECT_TRUE(Fails(optimize + "--rules bad.rules", 1, "bad.rules:2:13"));
  EXPECT_TRUE(Fails(optimize + "--rules empty.pb", 1, "empty.pb: it is empty"));
  EXPECT_TRUE(Fails(optimize + "--report words.pb/page.html", 1, "words.pb/page.html"));
  EXPECT_EQ(Get("out.pb"), "precious");
}

TEST_F(Shell, LineEndsAndByteOrderMarksChangeNothing) {
  Put("in.grw", "# Integers.\ny = Abs(Neg(Sub(i32[2], i32[2])))\n");
  Put("my.target", "# Mine.\ntarget mine extends portable\n");
  Output(R"(
    cp examples/my.rules .
    graphrw convert in.grw in.pbtxt; sed -i '1i # A comment.' in.pbtxt
    graphrw optimize in.grw --rules my.rules --target my.target -o expected.pb | grep negated-difference
    for end in '\r\n' '\r'; do
      for file in in.grw in.pbtxt my.rules my.target; do
        { printf '\357\273\277'; sed -z "s/\n/$end/g" $file; } >saved_$file
      done
      for model in saved_in.grw saved_in.pbtxt; do
        graphrw optimize $model --rules saved_my.rules --target saved_my.target -o out.pb
        cmp expected.pb out.pb
      done
    done)");
}

TEST_F(Shell, NeverWritesSomethingElseOverAModel) {
  const std::string model = Get("model.pb");
  Output("ln -s model.pb link.pb");
  EXPECT_TRUE(Fails("graphrw optimize model.pb -o a.pb --report ./model.pb", 1, "would destroy"));
  EXPECT_TRUE(Fails("graphrw optimize model.pb -o a.pb --report ./a.pb", 1, "its own"));
  EXPECT_TRUE(Fails("graphrw scramble model.pb -o link.pb", 1, "would lose its weights"));
  EXPECT_EQ(Get("model.pb"), model);
}

TEST_F(Shell, NoticesThatStdoutIsFull) {
  EXPECT_TRUE(Fails("graphrw print model.pb >/dev/full", 1, "cannot write to stdout"));
}

TEST_F(Shell, AnInputThatIsCutShortInUseEndsInAMessage) {
  Put("large.grw", "AddV2(const f32[500000], const f32[500000])");
  // The pipe holds the printer up in the first constant until the file has been emptied.
  EXPECT_TRUE(Fails(R"(
    graphrw convert large.grw large.pb
    graphrw print --all large.pb | { head -c 1000; truncate -s 0 large.pb; cat; } >/dev/null)",
                    1, "while it was being read"));
}

TEST_F(Shell, AModelCanGoThroughPipes) {
  Output("graphrw optimize model.pb -o small.pb");
  Output("cat model.pb | graphrw optimize /dev/stdin -o /dev/stdout | cmp - small.pb");
}

TEST_F(Shell, NamesCannotDriveTheTerminal) {
  Put("odd.grw", R"(%"x\033[2J" = f32[2]; %"y\302\233[2J" = Neg(%"x\033[2J"))");
  for (const char* command :
       {"inspect odd.grw", "inspect odd.grw --json", "print odd.grw", "print odd.grw --dot",
        "optimize odd.grw -o out.grw", "match 'Neg(a)' odd.grw", "run odd.grw --random",
        "verify odd.grw odd.grw", "run odd.grw"}) {
    const Finished finished = Try(std::string("graphrw ") + command);
    EXPECT_THAT(finished.out + finished.err,
                AllOf(HasSubstr("[2J"), Not(HasSubstr("\033")), Not(HasSubstr("\302\233"))))
        << command;
  }
}

TEST_F(Shell, ColourIsForTerminalsOnly) {
  const std::string on_terminal = "TERM=xterm script -qec 'graphrw inspect model.pb' /dev/null";
  EXPECT_THAT(Output("NO_COLOR= " + on_terminal), HasSubstr("\033[1mInputs"));
  EXPECT_THAT(Output("NO_COLOR=1 " + on_terminal), Not(HasSubstr("\033[1m")));
  EXPECT_THAT(Output("graphrw inspect model.pb"), Not(HasSubstr("\033")));
}

TEST_F(Shell, ProgressShowsOnATerminalWhileTheInputIsSlow) {
  // The model arrives only once the progress has been seen.
  Output(R"(
    mkfifo slow.pb
    TERM=xterm script -qfec 'graphrw inspect slow.pb' screen >/dev/null &
    for _ in $(seq 300); do grep -qs 'reading\.\.\. ' screen && break; sleep 0.1; done
    cat model.pb >slow.pb
    wait $!)");
  EXPECT_THAT(Get("screen"), AllOf(HasSubstr("\rreading... "), HasSubstr("probabilities")));
}

TEST_F(Shell, HasAVersionHelpAndAManPage) {
  EXPECT_THAT(Output("graphrw --version"), testing::MatchesRegex("graphrw [0-9.]+\n"));
  EXPECT_THAT(Output("graphrw rules check --help"), HasSubstr("Examples:\n  graphrw rules check"));
  EXPECT_THAT(Output("graphrw man"), AllOf(HasSubstr(".SS \"graphrw verify A B\""),
                                           HasSubstr("\\fB\\-o, \\-\\-output \\fIOUT")));
}

TEST_F(Shell, BashCompletes) {
  auto complete = [&](const std::string& words) {
    return Output("source <(graphrw completion bash); COMP_WORDS=(graphrw " + words +
                  "); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _graphrw; echo ${COMPREPLY[*]}");
  };
  EXPECT_EQ(complete("op"), "optimize\n");
  EXPECT_EQ(complete("rules ''"), "check list\n");
  EXPECT_EQ(complete("optimize model.pb --ver"), "--verify\n");
  EXPECT_EQ(complete("rules list --target t"), "tensorflow\n");
  EXPECT_EQ(complete("optimize ''"), "\n");
}

}  // namespace
}  // namespace graphrw
