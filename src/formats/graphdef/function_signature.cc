#include "formats/graphdef/function_signature.h"

#include "formats/protobuf/fields.h"
#include "support/status.h"

namespace graphrw {
namespace {

absl::Status DecodeArg(absl::string_view message, FunctionSignature::Arg& arg, bool& is_concrete) {
  FieldReader field(message);
  while (field.Next()) {
    switch (field.tag()) {
      case arg_def::kName:
        arg.name = std::string(field.bytes());
        break;
      case arg_def::kType:
        arg.dtype = static_cast<DType>(field.integer());
        break;
      case arg_def::kTypeAttr:
      case arg_def::kNumberAttr:
      case arg_def::kTypeListAttr:
      case arg_def::kIsReference:
        is_concrete = false;
        break;
      default:
        field.AppendTo(arg.extra_fields);
    }
  }
  if (arg.dtype == DType::kUnknown || IsReference(arg.dtype)) is_concrete = false;
  return field.status();
}

}  // namespace

absl::StatusOr<FunctionSignature> DecodeFunctionSignature(absl::string_view function) {
  FunctionSignature signature;
  FieldReader field(BytesField(function, function_def::kSignature));
  while (field.Next()) {
    switch (field.tag()) {
      case op_def::kName:
        signature.name = field.bytes();
        break;
      case op_def::kInput:
      case op_def::kOutput: {
        auto& args = field.tag() == op_def::kInput ? signature.inputs : signature.outputs;
        RETURN_IF_ERROR(DecodeArg(field.bytes(), args.emplace_back(), signature.is_concrete));
        break;
      }
      case op_def::kAttr:
        signature.is_concrete = false;
        break;
      case op_def::kIsStateful:
        signature.is_stateful = field.integer() != 0;
        break;
      case op_def::kControlOutput:  // The FunctionDef lists these again, with their nodes.
        break;
      default:
        field.AppendTo(signature.extra_fields);
    }
  }
  RETURN_IF_ERROR(field.status());
  if (signature.name.empty()) return Invalid("a function has no name");
  return signature;
}

}  // namespace graphrw
