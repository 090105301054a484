#include <cstring>
#include <limits>

#include "support/arena.h"
#include "support/lexer.h"
#include "support/names.h"
#include "testing/modules.h"

namespace graphrw {
namespace {

std::vector<std::string> Tokens(absl::string_view text) {
  std::vector<std::string> tokens;
  for (Lexer lexer("f", text); !lexer.AtEnd();) tokens.emplace_back(lexer.Next().text);
  return tokens;
}

TEST(Lexer, SplitsTokens) {
  EXPECT_THAT(Tokens("\xEF\xBB\xBF a_1 1.5e-3 2... # gone\r\n=> \"x\\\"#\" -1e"),
              testing::ElementsAre("a_1", "1.5e-3", "2", "...", "=>", "\"x\\\"#\"", "-", "1", "e"));
}

TEST(Lexer, ReadsValues) {
  Lexer lexer("f", "-9223372036854775808 -inf \"a\\n\" conv/w-1 rest (of\nline) \nnext");
  EXPECT_EQ(*lexer.Integer(""), std::numeric_limits<int64_t>::min());
  EXPECT_EQ(*lexer.Real(""), -std::numeric_limits<double>::infinity());
  EXPECT_EQ(*lexer.String(""), "a\n");
  EXPECT_EQ(lexer.Run("/-"), "conv/w-1");
  EXPECT_EQ(lexer.RestOfLine(), "rest (of\nline)");
  EXPECT_TRUE(lexer.Accept("next"));
}

TEST(Lexer, LocatesErrors) {
  EXPECT_EQ(MessageOf(Lexer("f", "\n  x").Integer("a size")), "f:2:3: expected a size, found 'x'");
  EXPECT_ERROR(Lexer("f", "").Expect(")"), "expected ')', found the end of the text");
  EXPECT_ERROR(Lexer("f", "\"open\nx\"").String("a string"), "expected a string");
  EXPECT_ERROR(Lexer("f", R"("\q")").String(""), "invalid escape");
  EXPECT_ERROR(Lexer("f", "9223372036854775808").Integer("a size"), "expected a size");
}

TEST(Names, AreQuotedSafely) {
  EXPECT_EQ(Quoted("a\x1b[2J\n"), "'a\\x1b[2J\\n'");
  EXPECT_LT(Quoted(std::string(10000, 'a')).size(), 300);
}

TEST(Names, AreSuggestedOnlyWhenNear) {
  EXPECT_EQ(DidYouMean("Logit", {"input", "logits"}), "; did you mean 'logits'?");
  EXPECT_EQ(DidYouMean("Softmax", {"model/head/Softmax"}), "; did you mean 'model/head/Softmax'?");
  EXPECT_EQ(DidYouMean("output", {"kernel", "bias"}), "");
}

TEST(Arena, KeepsWhatItHandsOutAlignedAndApart) {
  Arena arena;
  std::vector<std::pair<absl::string_view, std::string>> copies;
  for (size_t size = 1; size < 3000000; size = size * 3 / 2 + 1) {
    const std::string text(size, static_cast<char>('a' + size % 26));
    copies.emplace_back(arena.Copy(text), text);
    auto* numbers = arena.NewArray<int64_t>(3);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(numbers) % alignof(int64_t), 0);
    std::memset(numbers, 0, 3 * sizeof(int64_t));
  }
  for (const auto& [copy, text] : copies) EXPECT_TRUE(copy == text) << text.size();
}

}  // namespace
}  // namespace graphrw
