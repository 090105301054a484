#include "verify/cuts.h"

#include <algorithm>
#include <cmath>

#include "eval/request.h"
#include "ir/text_form.h"
#include "ops/movement.h"
#include "support/names.h"
#include "verify/seeded_outputs.h"

namespace graphrw {
namespace {

// Of one op. Each is compared with the others, so more would take long.
constexpr size_t kMostEntries = 4096;

// The op, and the attributes that can change its result. Functions may have been renamed.
std::string KindOf(const Node& node) {
  std::string kind(node.op().name());
  for (const auto& [name, value] : node.attrs().all()) {
    const AttrSignature* signature = node.op().FindAttr(name);
    const bool has_default =
        signature != nullptr && signature->has_default && signature->default_value == value;
    if (has_default || name.starts_with('_') || value.kind() == AttrValue::kFunction ||
        name == "output_shapes")
      continue;
    absl::StrAppend(&kind, " ", name, "=", PrintAttrValue(value));
  }
  return kind;
}

// All that a node could read from its operands.
std::vector<Tensor> Contents(const eval::Data& operands) {
  std::vector<Tensor> contents;
  for (const eval::Datum& operand : operands) {
    if (const auto* tensor = std::get_if<Tensor>(&operand)) contents.push_back(*tensor);
    if (const auto* opaque = std::get_if<eval::Opaque>(&operand))
      contents.push_back(Tensor::Scalar(opaque->id));
    if (const auto* variable = std::get_if<eval::VariableHandle>(&operand))
      contents.push_back((*variable)->value.value_or(Tensor::Scalar(false)));
    if (const auto* list = std::get_if<eval::ListHandle>(&operand)) {
      for (const std::optional<Tensor>& item : (*list)->items)
        contents.push_back(item.value_or(Tensor::Scalar(false)));
    }
  }
  return contents;
}

// Inlining changes the start of a node's path, and keeps its end.
int64_t SharedEnding(const std::string& a, const std::string& b) {
  return std::mismatch(a.rbegin(), a.rend(), b.rbegin(), b.rend()).first - a.rbegin();
}

}  // namespace

void Cuts::Record(const NamedTensors& inputs, const InputOptions& options) {
  is_recording_ = true;
  options_ = options;
  random_.seed(~options.seed);
  entries_.clear();
  problems_.clear();
  ShapeFitter& fitter = fitter_.emplace(expected_);
  const eval::Request request =
      eval::ResolveRequest(expected_.graph, inputs, {}).value_or(eval::Request());
  auto input = inputs.begin();
  for (const Value* value : request.fed) fitter.Fix(*value, (input++)->second.shape());
}

absl::StatusOr<eval::Data> Cuts::Outputs(const Node& node, const std::string& path,
                                         const eval::Data& operands) {
  return is_recording_ ? RecordNew(node, path, operands) : FindRecorded(node, path, operands);
}

absl::StatusOr<eval::Data> Cuts::RecordNew(const Node& node, const std::string& path,
                                           const eval::Data& operands) {
  std::vector<Entry>& alike = entries_[KindOf(node)];
  std::vector<Tensor> contents = Contents(operands);
  ops_by_path_.emplace(path, node.op().name());
  for (const Entry& entry : alike) {
    if (node.is_pure() && DifferenceOf(entry.operands, contents).empty()) return entry.outputs;
  }
  if (alike.size() == kMostEntries || !fitter_)
    return Unsupported("graphrw cannot run this op, and it is reached over ", kMostEntries,
                       " times");
  saw_operands_ |= absl::c_any_of(contents, [](const Tensor& tensor) { return tensor.size() > 0; });
  ASSIGN_OR_RETURN(eval::Data outputs,
                   SeededOutputs(node, operands, handle_count_, options_, *fitter_, random_));
  handle_count_ += node.output_count();
  alike.push_back({&node, path, std::move(contents), outputs});
  return outputs;
}

absl::StatusOr<eval::Data> Cuts::FindRecorded(const Node& node, const std::string& path,
                                              const eval::Data& operands) {
  const std::vector<Tensor> contents = Contents(operands);
  Entry* best = nullptr;
  std::pair<bool, int64_t> best_fit;
  for (Entry& entry : entries_[KindOf(node)]) {
    if (entry.is_replayed && !node.is_pure()) continue;
    const std::pair<bool, int64_t> fit = {DifferenceOf(entry.operands, contents).empty(),
                                          SharedEnding(entry.path, path)};
    if (best != nullptr && fit <= best_fit) continue;
    best = &entry;
    best_fit = fit;
  }
  if (best == nullptr)
    return Unsupported(
        "graphrw cannot run this op, and the first model has no such node to match it with");
  auto has_shape = [](const Tensor& a, const Tensor& b) { return a.shape() == b.shape(); };
  if (node.is_pure() && !absl::c_equal(best->operands, contents, has_shape))
    return Unsupported(
        "graphrw cannot run this op, and its operands have other shapes in the first model");
  if (!best_fit.first) {
    problems_.push_back(absl::StrCat("an operand of ", Quoted(best->path),
                                     " differs: ", DifferenceOf(best->operands, contents)));
  }
  best->is_replayed = true;
  eval::Data outputs = best->outputs;
  outputs.resize(node.output_count(), Tensor());
  return outputs;
}

std::string Cuts::DifferenceOf(const std::vector<Tensor>& expected,
                               const std::vector<Tensor>& actual) const {
  if (expected.size() != actual.size()) return "it has another number of them";
  for (size_t i = 0; i < expected.size(); ++i) {
    if (std::string problem = judge_(expected[i], actual[i]); !problem.empty()) return problem;
  }
  return "";
}

absl::StatusOr<Tensor> Cuts::InitialValue(const Node& variable) {
  const std::string name = eval::SharedName(variable);
  if (const auto known = initial_values_.find(name); known != initial_values_.end())
    return known->second;
  const Shape shape = variable.attr("shape").as_shape();
  if (!is_recording_ || !shape.is_static()) return Unsupported("it is not seeded");
  // Small weights keep a deep model finite, and a vector may be a variance.
  const double largest =
      shape.rank() > 1
          ? 2 / std::sqrt(static_cast<double>(ops::Volume(shape.extents(), 0, shape.rank() - 1)) +
                          1)
          : 1;
  ASSIGN_OR_RETURN(Tensor value, RandomTensor(variable.attr("dtype").as_type(), shape.extents(),
                                              shape.rank() > 1 ? -largest : 0, largest, random_));
  ops_by_path_.emplace(variable.name(), variable.op().name());
  return initial_values_[name] = std::move(value);
}

std::vector<std::string> Cuts::Problems() const {
  std::vector<std::string> problems = problems_;
  for (const auto& [kind, alike] : entries_) {
    for (const Entry& entry : alike) {
      const bool is_only_an_effect =
          entry.node->output_count() == 0 && entry.node->op().role() == Op::kStateful;
      if (is_only_an_effect && !entry.is_replayed)
        problems.push_back(Quoted(entry.path) + " no longer runs");
    }
  }
  return problems;
}

absl::Status Cuts::CheckAllMatched() const {
  for (const auto& [kind, alike] : entries_) {
    for (const Entry& entry : alike) {
      if (entry.node->is_pure() && !entry.is_replayed)
        return Unsupported("graphrw cannot run node ", Quoted(entry.path), " of op ",
                           Quoted(entry.node->op().name()),
                           ", and the second model has no such node");
    }
  }
  return absl::OkStatus();
}

std::vector<Comparison::Cut> Cuts::all() const {
  std::vector<Comparison::Cut> cuts;
  cuts.reserve(ops_by_path_.size());
  for (const auto& [path, op] : ops_by_path_) cuts.push_back({path, op});
  return cuts;
}

}  // namespace graphrw
