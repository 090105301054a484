#include "report/drawing.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "report/labels.h"
#include "support/names.h"

namespace graphrw {
namespace {

constexpr size_t kMostBoxes = 32;
constexpr size_t kLongestLabel = 20;
constexpr int kBoxWidth = 132;
constexpr int kBoxHeight = 46;
constexpr int kColumnPitch = kBoxWidth + 12;
constexpr int kRowPitch = kBoxHeight + 24;

// The end of a name tells more than its start.
std::string Shortened(absl::string_view text) {
  if (text.size() <= kLongestLabel) return EscapeHtml(text);
  return "&hellip;" + EscapeHtml(text.substr(text.size() - kLongestLabel + 1));
}

struct Cell {
  int row = 0;  // From the bottom.
  int column = 0;
};

// Each box goes one row above its highest user, in the first free column from that user's on.
std::vector<Cell> LayOut(const Drawing& drawing) {
  const int count = static_cast<int>(drawing.boxes.size());
  std::vector<Cell> cells(count);
  // As many rounds as boxes settle any graph without cycles, and end on one with them.
  for (int round = 0; round < count; ++round) {
    for (int user = 0; user < count; ++user) {
      for (int operand : drawing.boxes[user].operands) {
        cells[operand].row = std::max(cells[operand].row, std::min(cells[user].row + 1, count));
      }
    }
  }
  std::vector<int> first_free(count + 1);  // By row.
  std::vector<bool> is_placed(count);
  auto place = [&](int box, int least_column) {
    if (is_placed[box]) return;
    is_placed[box] = true;
    Cell& cell = cells[box];
    cell.column = std::max(least_column, first_free[cell.row]);
    first_free[cell.row] = cell.column + 1;
  };
  for (int row = 0; row <= count; ++row) {
    std::vector<int> users;
    for (int box = 0; box < count; ++box) {
      if (cells[box].row != row) continue;
      place(box, 0);
      users.push_back(box);
    }
    absl::c_sort(users, [&](int a, int b) { return cells[a].column < cells[b].column; });
    for (int user : users) {
      for (int operand : drawing.boxes[user].operands) {
        if (cells[operand].row == row + 1) {
          place(operand, cells[user].column);
        } else {
          // A long edge holds a column, so that it seldom passes behind a box.
          for (int between = row + 1; between < cells[operand].row; ++between) {
            first_free[between] = std::max(first_free[between], cells[user].column) + 1;
          }
        }
      }
    }
  }
  return cells;
}

}  // namespace

std::string EscapeHtml(absl::string_view text) {
  return absl::StrReplaceAll(
      Printable(text),
      {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"'", "&#39;"}});
}

Drawing Draw(absl::Span<Node* const> nodes, absl::Span<Value* const> results) {
  Drawing drawing;
  std::vector<const Node*> shown;
  auto box_of = [&](const Value& value) {
    const Node* node = value.producer();
    const auto index = static_cast<int>(absl::c_find(shown, node) - shown.begin());
    if (index < std::ssize(shown)) return index;
    if (shown.size() == kMostBoxes) {
      ++drawing.left_out;
      return -1;
    }
    shown.push_back(node);
    drawing.boxes.push_back({.op = std::string(node->op().name()),
                             .name = NodeLabel(*node),
                             .type = ToString(value.dtype(), value.shape()),
                             .is_context = !absl::c_linear_search(nodes, node),
                             .operands = {}});
    return index;
  };
  for (const Value* result : results) {
    if (result != nullptr) box_of(*result);
  }
  for (const Node* node : nodes.subspan(0, kMostBoxes / 2)) {
    if (!node->is_erased() && node->output_count() > 0) box_of(*node->output());
  }
  for (size_t user = 0; user < shown.size(); ++user) {
    if (drawing.boxes[user].is_context) continue;
    for (const Value* operand : shown[user]->operands()) {
      const int box = box_of(*operand);
      if (box < 0 || absl::c_linear_search(drawing.boxes[user].operands, box)) continue;
      drawing.boxes[user].operands.push_back(box);
    }
  }
  return drawing;
}

std::string ToSvg(const Drawing& drawing) {
  const std::vector<Cell> cells = LayOut(drawing);
  Cell last;
  for (const Cell& cell : cells) {
    last = {std::max(last.row, cell.row), std::max(last.column, cell.column)};
  }
  auto left = [&](int box) { return 1 + cells[box].column * kColumnPitch; };
  auto top = [&](int box) { return 1 + (last.row - cells[box].row) * kRowPitch; };

  std::string edges;
  std::string boxes;
  for (int index = 0; index < std::ssize(cells); ++index) {
    const Drawing::Box& box = drawing.boxes[index];
    const int operand_count = static_cast<int>(box.operands.size());
    for (int i = 0; i < operand_count; ++i) {
      const int from_x = left(box.operands[i]) + kBoxWidth / 2;
      const int from_y = top(box.operands[i]) + kBoxHeight;
      const int to_x = left(index) + kBoxWidth * (i + 1) / (operand_count + 1);
      absl::StrAppendFormat(&edges, R"(<path d="M%d %dC%d %d %d %d %d %d"/>)", from_x, from_y,
                            from_x, from_y + 18, to_x, from_y + 6, to_x, top(index));
    }
    absl::StrAppendFormat(
        &boxes,
        R"svg(<g class="%s" transform="translate(%d %d)"><title>%s</title>)svg"
        R"(<rect width="%d" height="%d" rx="5"/><text class="op" x="6" y="14">%s</text>)"
        R"(<text x="6" y="27">%s</text><text x="6" y="40">%s</text></g>)",
        box.is_context ? "context" : "node", left(index), top(index),
        EscapeHtml(box.op + " " + box.name + " " + box.type), kBoxWidth, kBoxHeight,
        Shortened(box.op), Shortened(box.name), Shortened(box.type));
  }
  return absl::StrFormat(R"(<svg role="img" width="%d" height="%d">%s%s</svg>)",
                         last.column * kColumnPitch + kBoxWidth + 2,
                         last.row * kRowPitch + kBoxHeight + 2, edges, boxes);
}

}  // namespace graphrw
