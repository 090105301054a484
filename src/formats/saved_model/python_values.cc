#include "formats/saved_model/python_values.h"

#include <map>

#include "absl/algorithm/container.h"

namespace graphrw {
namespace {

using saved::PythonValue;

// Protobuf limits how deeply a message nests.
void CollectSpecs(PythonValue& value, std::vector<PythonValue::TensorSpec*>& specs) {
  if (value.has_tensor_spec_value()) {
    specs.push_back(value.mutable_tensor_spec_value());
  } else if (value.has_list_value() || value.has_tuple_value()) {
    PythonValue::List& list =
        value.has_list_value() ? *value.mutable_list_value() : *value.mutable_tuple_value();
    for (PythonValue& item : *list.mutable_values()) CollectSpecs(item, specs);
  } else if (value.has_named_tuple_value()) {
    for (PythonValue::Pair& field : *value.mutable_named_tuple_value()->mutable_values())
      CollectSpecs(*field.mutable_value(), specs);
  } else if (value.has_dict_value()) {
    std::map<std::string, PythonValue*> sorted;
    for (PythonValue::Pair& field : *value.mutable_dict_value()->mutable_fields())
      sorted[field.key()] = field.mutable_value();
    for (const auto& [key, item] : sorted) CollectSpecs(*item, specs);
  }
}

const PythonValue& Find(const google::protobuf::RepeatedPtrField<PythonValue::Pair>& pairs,
                        absl::string_view key) {
  const auto found =
      absl::c_find_if(pairs, [&](const PythonValue::Pair& pair) { return pair.key() == key; });
  return found != pairs.end() ? found->value() : PythonValue::default_instance();
}

}  // namespace

graph::Shape ShapeMessage(const Shape& shape) {
  graph::Shape message;
  message.set_unknown_rank(!shape.has_rank());
  for (const int64_t extent : shape.extents()) message.add_dim()->set_size(extent);
  return message;
}

std::vector<PythonValue::TensorSpec*> TensorSpecsIn(PythonValue& value) {
  std::vector<PythonValue::TensorSpec*> specs;
  CollectSpecs(value, specs);
  return specs;
}

PythonValue TensorValue(const Signature::Binding& binding) {
  PythonValue value;
  PythonValue::TensorSpec& spec = *value.mutable_tensor_spec_value();
  spec.set_name(binding.key);
  spec.set_dtype(static_cast<graph::DType>(binding.dtype));
  *spec.mutable_shape() = ShapeMessage(binding.shape);
  return value;
}

PythonValue TensorDict(absl::Span<const Signature::Binding> bindings) {
  PythonValue value;
  PythonValue::Dict& dict = *value.mutable_dict_value();
  for (const Signature::Binding& binding : bindings) {
    PythonValue::Pair& field = *dict.add_fields();
    field.set_key(binding.key);
    *field.mutable_value() = TensorValue(binding);
  }
  return value;
}

PythonValue KeywordArguments(absl::Span<const Signature::Binding> bindings) {
  PythonValue value;
  value.mutable_tuple_value()->add_values()->mutable_tuple_value();
  *value.mutable_tuple_value()->add_values() = TensorDict(bindings);
  return value;
}

saved::Object::Arguments NoParameters() {
  saved::Object::Arguments parameters;
  PythonValue::NamedTuple& spec = *parameters.mutable_fullargspec()->mutable_named_tuple_value();
  spec.set_name("FullArgSpec");
  auto field = [&](const char* key) {
    PythonValue::Pair& pair = *spec.add_values();
    pair.set_key(key);
    return pair.mutable_value();
  };
  field("args")->mutable_list_value();
  for (const char* key : {"varargs", "varkw", "defaults"}) field(key)->mutable_none_value();
  field("kwonlyargs")->mutable_list_value();
  field("kwonlydefaults")->mutable_none_value();
  field("annotations")->mutable_dict_value();
  parameters.mutable_input_signature()->mutable_tuple_value();
  return parameters;
}

bool IsTracedForTraining(const saved::Object::Arguments& parameters, const saved::Trace& trace) {
  const auto& given = trace.canonicalized_input_signature().tuple_value().values();
  if (given.size() != 2) return false;
  if (Find(given[1].dict_value().fields(), "training").bool_value()) return true;
  const auto& names =
      Find(parameters.fullargspec().named_tuple_value().values(), "args").list_value().values();
  const auto& positional = given[0].tuple_value().values();
  const int first =
      parameters.is_method() || (!names.empty() && names[0].string_value() == "self") ? 1 : 0;
  for (int i = first; i < std::min(names.size(), positional.size() + first); ++i) {
    if (names[i].string_value() == "training") return positional[i - first].bool_value();
  }
  return false;
}

}  // namespace graphrw
