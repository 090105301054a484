#include "model/outlining.h"

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "formats/saved_model/python_values.h"
#include "graphrw/graph.pb.h"
#include "ir/notes.h"
#include "ir/traversal.h"

namespace graphrw {
namespace {

// The nodes that the region needs, oldest first. It does not look behind a node where it `stops`.
std::vector<Node*> NodesOf(const Region& region, absl::FunctionRef<bool(const Node&)> stops) {
  const absl::flat_hash_set<const Value*> arguments(region.arguments.begin(),
                                                    region.arguments.end());
  std::vector<Node*> nodes;
  absl::flat_hash_set<const Node*> seen;
  auto reach = [&](Node* node) {
    const bool is_argument = node->output_count() == 1 && arguments.contains(node->output());
    if (!is_argument && seen.insert(node).second) nodes.push_back(node);
  };
  absl::c_for_each(region.effects, reach);
  for (const Value* result : region.results) reach(result->producer());
  for (size_t next = 0; next < nodes.size(); ++next) {  // NOLINT(modernize-loop-convert): it grows.
    if (!stops(*nodes[next])) nodes[next]->ForEachPredecessor(reach);
  }
  absl::c_sort(nodes, [](const Node* a, const Node* b) { return a->id() < b->id(); });
  return nodes;
}

// Python's loader infers the shapes in a function from these notes.
void DescribeParameter(const Node& source, Function::Parameter& parameter) {
  const Shape shape = source.attr("shape").as_shape();
  parameter.attrs = {
      {"_output_shapes", AttrValue::List({IsSharedState(source) ? Shape::Of({}) : shape})}};
  if (!source.Is("VarHandleOp")) return;
  graph::Signature::Arg fields;
  graph::Resource::Content& content = *fields.add_handle_data();
  content.set_dtype(static_cast<graph::DType>(source.attr("dtype").as_type()));
  *content.mutable_shape() = ShapeMessage(shape);
  parameter.extra_fields = fields.SerializeAsString();
}

}  // namespace

bool IsSharedState(const Node& node) {
  auto is_handle = [](const Value* value) { return value->dtype() == DType::kResource; };
  const bool is_named = node.op().is_registered() ? node.op().FindAttr("shared_name") != nullptr
                                                  : node.operand_count() == 0;
  return is_named && node.output_count() == 1 && is_handle(node.output()) &&
         absl::c_none_of(node.operands(), is_handle);
}

Values FindCaptures(const Region& region, absl::FunctionRef<bool(const Node&)> is_captured) {
  Values captures;
  for (const Node* node : NodesOf(region, is_captured)) {
    if (is_captured(*node)) captures.push_back(node->output());
  }
  return captures;
}

Function& Outline(Module& module, absl::string_view name, const Region& region,
                  absl::Span<const Shape> shapes) {
  Function* function = nullptr;
  for (size_t number = module.functions().size(); function == nullptr; ++number) {
    function = module.AddFunction(absl::StrCat("__inference_", name, "_", number));
  }
  function->is_stateful = true;
  Graph& body = function->body;
  absl::flat_hash_map<const Node*, Node*> images;
  std::vector<AttrValue> input_shapes;
  for (const Values* values : {&region.arguments, &region.captures}) {
    for (const Value* value : *values) {
      images[value->producer()] =
          function->AddParameter(absl::StrCat("argument_", input_shapes.size()), value->dtype())
              ->producer();
      DescribeParameter(*value->producer(), function->parameters.back());
      input_shapes.push_back(
          function->parameters.back().attrs.Find("_output_shapes")->as_list()[0]);
    }
  }
  function->attrs = {{"_input_shapes", AttrValue::List(std::move(input_shapes))}};

  std::vector<Node*> nodes =
      NodesOf(region, [&](const Node& node) { return images.contains(&node); });
  std::erase_if(nodes, [&](const Node* node) { return images.contains(node); });
  for (const Node* node : nodes) images[node] = body.AddCopyOf(*node);
  auto image_of = [&](const Value* value) {
    return images.at(value->producer())->output(value->port());
  };
  for (const Node* node : nodes) {
    Values operands = node->operands();
    absl::c_transform(operands, operands.begin(), image_of);
    body.SetOperands(images[node], operands);
    for (const Node* control : node->controls()) {
      if (!images[control]->Is("_Arg")) body.AddControl(images[node], images[control]);
    }
  }
  Values results;
  for (const Value* value : region.results) {
    Attrs attrs = {{"T", value->dtype()}};
    if (!shapes.empty())
      attrs = attrs.With("_output_shapes", AttrValue::List({shapes[results.size()]}));
    Node* result = body.AddBare(Op::Named("Identity"), attrs, {value->dtype()});
    body.SetOperands(result, {image_of(value)});
    function->results.push_back({absl::StrCat("result_", results.size()), value->dtype(), ""});
    results.push_back(result->output());
  }
  body.SetOperands(body.sink(), results);
  for (const Node* effect : region.effects) body.AddControl(body.sink(), images.at(effect));
  body.AssignNames();
  DropStaleColocation(body.AllNodes());
  return *function;
}

absl::StatusOr<Node*> AddCall(Module& module, const Function& function, const Region& region) {
  Values operands = region.arguments;
  operands.insert(operands.end(), region.captures.begin(), region.captures.end());
  DTypes dtypes;
  for (const Function::Result& result : function.results) dtypes.push_back(result.dtype);
  return module.graph.Add(
      Op::Named("StatefulPartitionedCall"), operands,
      {{"f", FunctionRef{function.name}}, {"Tout", AttrValue::TypeList(dtypes)}});
}

}  // namespace graphrw
