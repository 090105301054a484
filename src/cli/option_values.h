// The values of options, in the ways in which people type them and other tools print them.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"
#include "graphrw/graphrw.h"

namespace graphrw::cli {

// Takes "a,b", "a b" and "['a', 'b']".
std::vector<std::string> ParseNames(absl::string_view text);

// The two sides of "NAME=VALUE". Without the sign it is all value, and the name is empty.
std::pair<std::string, std::string> ParseAssignment(absl::string_view text);

// Appends the shapes in `text`, and returns whether it is well formed. A shape is "1,?,3",
// "(1, None, 3)", "[-1 4]" or "1x4". Before it may stand "NAME=", or "NAME" if it has brackets.
// Several that have names may follow each other.
bool ParseShapes(absl::string_view text, std::vector<std::pair<std::string, Shape>>& shapes);

}  // namespace graphrw::cli
