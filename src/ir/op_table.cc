// Interns ops, and reads each one's line of op_table.tsv when it is first named.
// scripts/generate_op_table.py writes that table and describes its format.
#include <array>
#include <memory>
#include <mutex>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "ir/op.h"
#include "support/embedded.h"

namespace graphrw {
namespace {

using Halves = std::pair<absl::string_view, absl::string_view>;

absl::string_view Table() { return FindEmbeddedFile("src/ir/op_table.tsv")->text; }

absl::string_view NameOnLine(absl::string_view line) { return line.substr(0, line.find('\t')); }

// Empty where there is none.
absl::string_view FindLine(absl::string_view name) {
  absl::string_view lines = Table();
  while (!lines.empty()) {
    // The line that starts next after the middle, or else the first.
    size_t begin = lines.find('\n', lines.size() / 2) + 1;
    if (begin == lines.size()) begin = 0;
    const size_t end = lines.find('\n', begin);
    const absl::string_view line = lines.substr(begin, end - begin);
    if (NameOnLine(line) == name) return line;
    lines = name < NameOnLine(line) ? lines.substr(0, begin) : lines.substr(end + 1);
  }
  return {};
}

int32_t ToInt(absl::string_view digits) {
  int32_t value = 0;
  return absl::SimpleAtoi(digits, &value) ? value : 0;
}

AttrValue ReadDefault(const AttrSignature& attr, absl::string_view text) {
  if (text == "?") return {};
  if (attr.is_list) {
    Ints ints;
    for (auto item : absl::StrSplit(text, ',', absl::SkipEmpty())) ints.push_back(ToInt(item));
    return ints;
  }
  switch (attr.kind) {
    case AttrValue::kInt: {
      int64_t value = 0;
      return absl::SimpleAtoi(text, &value) ? value : AttrValue();
    }
    case AttrValue::kFloat: {
      float value = 0;
      return absl::SimpleAtof(text, &value) ? value : AttrValue();
    }
    case AttrValue::kString: {
      std::string value;
      return absl::CUnescape(text, &value) ? value : AttrValue();
    }
    case AttrValue::kBool:
      return text == "1";
    case AttrValue::kType:
      return DType{ToInt(text)};
    default:
      return Shape();
  }
}

AttrSignature ReadAttr(absl::string_view text) {
  // In the order of AttrValue::Kind.
  constexpr std::array<absl::string_view, 9> kKinds = {"",     "int",   "float",  "bool", "string",
                                                       "type", "shape", "tensor", "func"};
  AttrSignature attr;
  const size_t equals = text.find('=');
  auto [name, kind] = Halves(absl::StrSplit(text.substr(0, equals), ':'));
  attr.name = name;
  attr.is_list = absl::ConsumePrefix(&kind, "list(") && absl::ConsumeSuffix(&kind, ")");
  attr.kind = static_cast<AttrValue::Kind>(absl::c_find(kKinds, kind) - kKinds.begin());
  attr.has_default = equals != absl::string_view::npos;
  if (attr.has_default) attr.default_value = ReadDefault(attr, text.substr(equals + 1));
  return attr;
}

ArgSignature ReadArg(absl::string_view text, Op op) {
  ArgSignature arg;
  auto [name, type] = Halves(absl::StrSplit(text, ':'));
  arg.name = name;
  arg.is_reference = absl::ConsumePrefix(&type, "&");
  if (const size_t star = type.find('*'); star != absl::string_view::npos) {
    arg.count_attr = type.substr(0, star);
    type.remove_prefix(star + 1);
  }
  if (const AttrSignature* attr = op.FindAttr(type)) {
    (attr->is_list ? arg.type_list_attr : arg.type_attr) = type;
  } else {
    arg.dtype = DType{ToInt(type)};
  }
  return arg;
}

}  // namespace

Op Op::Named(absl::string_view name) {
  static std::mutex mutex;
  // Never destroyed, since handles may be held until the program ends.
  static auto& entries = *new absl::flat_hash_map<absl::string_view, std::unique_ptr<Entry>>;
  const std::lock_guard lock(mutex);
  if (auto found = entries.find(name); found != entries.end()) return Op(found->second.get());
  auto entry = std::make_unique<Entry>();
  entry->name = std::string(name);
  entry->index = entries.size();
  ReadSignature(*entry);
  const Op op(entry.get());
  entries.emplace(op.name(), std::move(entry));
  return op;
}

std::vector<absl::string_view> Op::RegisteredNames() {
  std::vector<absl::string_view> names = absl::StrSplit(Table(), '\n', absl::SkipEmpty());
  absl::c_transform(names, names.begin(), NameOnLine);
  return names;
}

void Op::ReadSignature(Entry& entry) {
  const absl::string_view line = FindLine(entry.name);
  if (line.empty()) return;
  enum Column { kName, kRole, kInputs, kOutputs, kAttrs };
  const std::vector<absl::string_view> columns = absl::StrSplit(line, '\t');
  auto items = [&](Column column) {
    return absl::StrSplit(columns[column], ' ', absl::SkipEmpty());
  };
  for (auto item : items(kAttrs)) entry.attrs.push_back(ReadAttr(item));
  for (auto item : items(kInputs)) entry.inputs.push_back(ReadArg(item, Op(&entry)));
  for (auto item : items(kOutputs)) entry.outputs.push_back(ReadArg(item, Op(&entry)));
  // In the order of Role.
  constexpr std::array<absl::string_view, 6> kRoles = {"",     "pure",  "stateful",
                                                       "call", "input", "flow"};
  // In the order of Flow, after kNone.
  constexpr std::array kFlows = {"Switch",        "Merge",    "Enter",         "Exit",
                                 "NextIteration", "LoopCond", "ControlTrigger"};
  auto is_in_name = [&](const char* kind) { return absl::StrContains(entry.name, kind); };
  if (columns[kRole] == "flow")
    entry.flow = Flow(absl::c_find_if(kFlows, is_in_name) - kFlows.begin() + 1);
  entry.is_internal = columns[kRole] == "internal";
  entry.role =
      entry.is_internal ? kPure : Role(absl::c_find(kRoles, columns[kRole]) - kRoles.begin());
}

}  // namespace graphrw
