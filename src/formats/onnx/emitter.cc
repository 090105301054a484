#include "formats/onnx/emitter.h"

#include <array>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"

namespace graphrw::onnx {
namespace {

void SetValue(const AttrValue& value, Attribute& attribute) {
  switch (value.kind()) {
    case AttrValue::kFloat:
      attribute.set_type(Attribute::FLOAT);
      return attribute.set_f(value.as_float());
    case AttrValue::kString:
      attribute.set_type(Attribute::STRING);
      return attribute.set_s(std::string(value.as_string()));
    case AttrValue::kInts:
      attribute.set_type(Attribute::INTS);
      return attribute.mutable_ints()->Add(value.as_ints().begin(), value.as_ints().end());
    case AttrValue::kList:
      attribute.set_type(Attribute::STRINGS);
      for (const AttrValue& item : value.as_list())
        attribute.add_strings(std::string(item.as_string()));
      return;
    default:
      attribute.set_type(Attribute::INT);
      return attribute.set_i(value.kind() == AttrValue::kType ? TypeNumber(value.as_type())
                                                              : value.as_int());
  }
}

}  // namespace

int32_t TypeNumber(DType dtype) {
  constexpr std::array kFromOne = {
      DType::kF32,    DType::kU8,   DType::kI8,  DType::kU16, DType::kI16, DType::kI32, DType::kI64,
      DType::kString, DType::kBool, DType::kF16, DType::kF64, DType::kU32, DType::kU64};
  const auto* found = absl::c_find(kFromOne, dtype);
  return found == kFromOne.end() ? 0 : static_cast<int32_t>(found - kFromOne.begin()) + 1;
}

std::string Emitter::Unique(absl::string_view wanted) {
  std::string name(wanted.empty() ? "value" : wanted);
  while (!Reserve(name)) name = absl::StrCat(wanted, "_", ++last_suffixes_[wanted]);
  return name;
}

Wire Emitter::Constant(const graphrw::Tensor& tensor, std::string name) {
  if (name.empty()) name = Unique(stem_ + "/Constant");
  constants_.emplace_back(name, tensor);
  return {std::move(name), tensor.dtype()};
}

Node& Emitter::Add(absl::string_view op, const Wires& inputs, const Wires& outputs,
                   const Attrs& attrs) {
  Node& node = *graph_->add_node();
  node.set_op_type(std::string(op));
  node.set_name(outputs.empty() ? Unique(stem_) : outputs[0].name);
  for (const Wire& input : inputs) node.add_input(input.name);
  for (const Wire& output : outputs) node.add_output(output.name);
  for (const auto& [name, value] : attrs.all()) {
    Attribute& attribute = *node.add_attribute();
    attribute.set_name(name);
    SetValue(value, attribute);
  }
  return node;
}

Wire Emitter::Op(absl::string_view op, const Wires& inputs, const Attrs& attrs, DType dtype) {
  Wire output = {Unique(absl::StrCat(stem_, "/", op)),
                 dtype == DType::kUnknown ? inputs[0].dtype : dtype};
  Add(op, inputs, {output}, attrs);
  return output;
}

Wire Emitter::Cast(const Wire& x, DType dtype) {
  return x.dtype == dtype ? x : Op("Cast", {x}, {{"to", dtype}}, dtype);
}

void Declare(const Wire& wire, ValueInfo& info) {
  info.set_name(wire.name);
  info.mutable_type()->mutable_tensor_type()->set_elem_type(TypeNumber(wire.dtype));
}

}  // namespace graphrw::onnx
