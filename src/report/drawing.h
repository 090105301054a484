// Pictures of a few nodes, as SVG.
#pragma once

#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "ir/node.h"

namespace graphrw {

// It holds no pointers, so it outlives the nodes that it shows.
struct Drawing {
  struct Box {
    std::string op;
    std::string name;
    std::string type;
    bool is_context = false;    // It is only read by the nodes that are shown.
    std::vector<int> operands;  // Indices of boxes.
  };

  std::vector<Box> boxes;
  int left_out = 0;  // Operands for which there was no room.
};

// `results`, as many of `nodes` as fit, and the values that those read.
Drawing Draw(absl::Span<Node* const> nodes, absl::Span<Value* const> results);

// Data flows downward. page.html styles it.
std::string ToSvg(const Drawing& drawing);

// For the text of an element, or an attribute in quotes.
std::string EscapeHtml(absl::string_view text);

}  // namespace graphrw
