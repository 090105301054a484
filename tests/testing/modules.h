// Text in, text out: what the tests of every folder share.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <memory>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "ir/module.h"

namespace graphrw {

// Throws where the text does not parse, which fails the test with the parser's message.
std::unique_ptr<Module> Parse(absl::string_view text);

// Throws where there is no such node.
Node* NodeNamed(const Graph& graph, absl::string_view name);

// In the main graph and in every function.
int CountOps(const Module& module, absl::string_view op);

// A text that does not depend on the order of nodes, control inputs and functions, on the names of
// unpinned nodes, of functions and of their parameters, or on attributes that have their default.
std::string CanonicalText(const Module& module);

// Has `module` the canonical text of `expected`? Floating constants agree to five digits.
testing::AssertionResult SameModule(const Module& module, absl::string_view expected);

// The message of an error; "OK" for none.
std::string MessageOf(const absl::Status& status);
template <typename T>
std::string MessageOf(const absl::StatusOr<T>& result) {
  return MessageOf(result.status());
}

}  // namespace graphrw

#define EXPECT_OK(result) EXPECT_EQ(::graphrw::MessageOf(result), "OK")
#define ASSERT_OK(result) ASSERT_EQ(::graphrw::MessageOf(result), "OK")
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define EXPECT_ERROR(result, part) \
  EXPECT_THAT(::graphrw::MessageOf(result), ::testing::HasSubstr(part))
