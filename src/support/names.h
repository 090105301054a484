// Names from a model or a user, as messages show them.
#pragma once

#include <string>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace graphrw {

// `name` in single quotes, shortened, and escaped so that it cannot drive a terminal.
std::string Quoted(absl::string_view name);

// `text`, with its control characters escaped as `\x1b`.
std::string Printable(absl::string_view text);

// The first few of `names`, as in "'a', 'b', 'c' and 2 more".
std::string QuotedList(absl::Span<const std::string> names);

// "; did you mean 'x'?" for the candidate nearest to `name`, or "" where none is near.
std::string DidYouMean(absl::string_view name, absl::Span<const absl::string_view> candidates);

}  // namespace graphrw
