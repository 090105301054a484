// The tags of the fields that lead to weights, which graphrw reads and writes without generated
// code.
#pragma once

#include "formats/protobuf/wire.h"
#include "graphrw/saved_model.pb.h"

namespace graphrw {

namespace map_entry {
inline constexpr Tag kKey = BytesTag(graph::Attr::kKeyFieldNumber);
inline constexpr Tag kValue = BytesTag(graph::Attr::kValueFieldNumber);
inline constexpr Tag kIntegerKey = VarintTag(graph::Function::ResourceId::kKeyFieldNumber);
inline constexpr Tag kIntegerValue = VarintTag(graph::Function::ResourceId::kValueFieldNumber);
}  // namespace map_entry

namespace graph_def {
inline constexpr Tag kNode = BytesTag(graph::Graph::kNodeFieldNumber);
inline constexpr Tag kLibrary = BytesTag(graph::Graph::kLibraryFieldNumber);
inline constexpr Tag kVersions = BytesTag(graph::Graph::kVersionsFieldNumber);
}  // namespace graph_def

namespace version_def {
inline constexpr Tag kProducer = VarintTag(graph::Versions::kProducerFieldNumber);
inline constexpr Tag kMinConsumer = VarintTag(graph::Versions::kMinConsumerFieldNumber);
inline constexpr Tag kBadConsumers = BytesTag(graph::Versions::kBadConsumersFieldNumber);
}  // namespace version_def

namespace node_def {
inline constexpr Tag kName = BytesTag(graph::Node::kNameFieldNumber);
inline constexpr Tag kOp = BytesTag(graph::Node::kOpFieldNumber);
inline constexpr Tag kInput = BytesTag(graph::Node::kInputFieldNumber);
inline constexpr Tag kDevice = BytesTag(graph::Node::kDeviceFieldNumber);
inline constexpr Tag kAttr = BytesTag(graph::Node::kAttrFieldNumber);
}  // namespace node_def

namespace attr_value {
inline constexpr Tag kList = BytesTag(graph::AttrValue::kListFieldNumber);
inline constexpr Tag kString = BytesTag(graph::AttrValue::kSFieldNumber);
inline constexpr Tag kInt = VarintTag(graph::AttrValue::kIFieldNumber);
inline constexpr Tag kFloat = Fixed32Tag(graph::AttrValue::kFFieldNumber);
inline constexpr Tag kBool = VarintTag(graph::AttrValue::kBFieldNumber);
inline constexpr Tag kType = VarintTag(graph::AttrValue::kTypeFieldNumber);
inline constexpr Tag kShape = BytesTag(graph::AttrValue::kShapeFieldNumber);
inline constexpr Tag kTensor = BytesTag(graph::AttrValue::kTensorFieldNumber);
inline constexpr Tag kPlaceholder = BytesTag(graph::AttrValue::kPlaceholderFieldNumber);
inline constexpr Tag kFunction = BytesTag(graph::AttrValue::kFuncFieldNumber);
}  // namespace attr_value

namespace list_value {
inline constexpr Tag kStrings = BytesTag(graph::AttrValue::List::kSFieldNumber);
inline constexpr Tag kInts = BytesTag(graph::AttrValue::List::kIFieldNumber);
inline constexpr Tag kFloats = BytesTag(graph::AttrValue::List::kFFieldNumber);
inline constexpr Tag kBools = BytesTag(graph::AttrValue::List::kBFieldNumber);
inline constexpr Tag kTypes = BytesTag(graph::AttrValue::List::kTypeFieldNumber);
inline constexpr Tag kShapes = BytesTag(graph::AttrValue::List::kShapeFieldNumber);
inline constexpr Tag kTensors = BytesTag(graph::AttrValue::List::kTensorFieldNumber);
inline constexpr Tag kFunctions = BytesTag(graph::AttrValue::List::kFuncFieldNumber);
}  // namespace list_value

namespace name_attr_list {
inline constexpr Tag kName = BytesTag(graph::FunctionRef::kNameFieldNumber);
inline constexpr Tag kAttr = BytesTag(graph::FunctionRef::kAttrFieldNumber);
}  // namespace name_attr_list

namespace shape_proto {
inline constexpr Tag kDim = BytesTag(graph::Shape::kDimFieldNumber);
inline constexpr Tag kUnknownRank = VarintTag(graph::Shape::kUnknownRankFieldNumber);
inline constexpr Tag kDimSize = VarintTag(graph::Shape::Dim::kSizeFieldNumber);
}  // namespace shape_proto

namespace tensor_proto {
inline constexpr Tag kDType = VarintTag(graph::Tensor::kDtypeFieldNumber);
inline constexpr Tag kShape = BytesTag(graph::Tensor::kTensorShapeFieldNumber);
inline constexpr Tag kContent = BytesTag(graph::Tensor::kTensorContentFieldNumber);
inline constexpr Tag kFloats = BytesTag(graph::Tensor::kFloatValFieldNumber);
inline constexpr Tag kDoubles = BytesTag(graph::Tensor::kDoubleValFieldNumber);
inline constexpr Tag kInts = BytesTag(graph::Tensor::kIntValFieldNumber);
inline constexpr Tag kStrings = BytesTag(graph::Tensor::kStringValFieldNumber);
inline constexpr Tag kComplex64s = BytesTag(graph::Tensor::kScomplexValFieldNumber);
inline constexpr Tag kInt64s = BytesTag(graph::Tensor::kInt64ValFieldNumber);
inline constexpr Tag kBools = BytesTag(graph::Tensor::kBoolValFieldNumber);
inline constexpr Tag kComplex128s = BytesTag(graph::Tensor::kDcomplexValFieldNumber);
inline constexpr Tag kHalves = BytesTag(graph::Tensor::kHalfValFieldNumber);
inline constexpr Tag kUint32s = BytesTag(graph::Tensor::kUint32ValFieldNumber);
inline constexpr Tag kUint64s = BytesTag(graph::Tensor::kUint64ValFieldNumber);
}  // namespace tensor_proto

namespace library_def {
inline constexpr Tag kFunction = BytesTag(graph::Library::kFunctionFieldNumber);
inline constexpr Tag kGradient = BytesTag(graph::Library::kGradientFieldNumber);
inline constexpr Tag kRegisteredGradient =
    BytesTag(graph::Library::kRegisteredGradientsFieldNumber);
}  // namespace library_def

namespace gradient_def {
inline constexpr Tag kFunction = BytesTag(graph::Library::Gradient::kFunctionNameFieldNumber);
inline constexpr Tag kGradient = BytesTag(graph::Library::Gradient::kGradientFuncFieldNumber);
}  // namespace gradient_def

namespace registered_gradient {
inline constexpr Tag kGradient =
    BytesTag(graph::Library::RegisteredGradient::kGradientFuncFieldNumber);
inline constexpr Tag kOp =
    BytesTag(graph::Library::RegisteredGradient::kRegisteredOpTypeFieldNumber);
}  // namespace registered_gradient

namespace function_def {
inline constexpr Tag kSignature = BytesTag(graph::Function::kSignatureFieldNumber);
inline constexpr Tag kNode = BytesTag(graph::Function::kNodeDefFieldNumber);
inline constexpr Tag kResult = BytesTag(graph::Function::kRetFieldNumber);
inline constexpr Tag kAttr = BytesTag(graph::Function::kAttrFieldNumber);
inline constexpr Tag kControlResult = BytesTag(graph::Function::kControlRetFieldNumber);
inline constexpr Tag kArgAttrs = BytesTag(graph::Function::kArgAttrFieldNumber);
inline constexpr Tag kResourceId = BytesTag(graph::Function::kResourceArgUniqueIdFieldNumber);
inline constexpr Tag kArgAttr = BytesTag(graph::Function::ParameterAttrs::Attrs::kAttrFieldNumber);
}  // namespace function_def

namespace op_def {
inline constexpr Tag kName = BytesTag(graph::Signature::kNameFieldNumber);
inline constexpr Tag kInput = BytesTag(graph::Signature::kInputArgFieldNumber);
inline constexpr Tag kOutput = BytesTag(graph::Signature::kOutputArgFieldNumber);
inline constexpr Tag kAttr = BytesTag(graph::Signature::kAttrFieldNumber);
inline constexpr Tag kIsStateful = VarintTag(graph::Signature::kIsStatefulFieldNumber);
inline constexpr Tag kControlOutput = BytesTag(graph::Signature::kControlOutputFieldNumber);
}  // namespace op_def

namespace arg_def {
inline constexpr Tag kName = BytesTag(graph::Signature::Arg::kNameFieldNumber);
inline constexpr Tag kType = VarintTag(graph::Signature::Arg::kTypeFieldNumber);
inline constexpr Tag kTypeAttr = BytesTag(graph::Signature::Arg::kTypeAttrFieldNumber);
inline constexpr Tag kNumberAttr = BytesTag(graph::Signature::Arg::kNumberAttrFieldNumber);
inline constexpr Tag kTypeListAttr = BytesTag(graph::Signature::Arg::kTypeListAttrFieldNumber);
inline constexpr Tag kIsReference = VarintTag(graph::Signature::Arg::kIsRefFieldNumber);
}  // namespace arg_def

namespace saved_model {
inline constexpr Tag kSchemaVersion =
    VarintTag(saved::SavedModel::kSavedModelSchemaVersionFieldNumber);
inline constexpr Tag kMetaGraph = BytesTag(saved::SavedModel::kMetaGraphsFieldNumber);
}  // namespace saved_model

namespace meta_graph {
inline constexpr Tag kGraph = BytesTag(saved::MetaGraph::kGraphDefFieldNumber);
}  // namespace meta_graph

}  // namespace graphrw
