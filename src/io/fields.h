// The tags of the fields that graphrw reads and writes, by message. proto/ has the schema.
#pragma once

#include "io/wire.h"

namespace graphrw {

namespace map_entry {
inline constexpr Tag kKey = BytesTag(1);
inline constexpr Tag kValue = BytesTag(2);
inline constexpr Tag kIntegerKey = VarintTag(1);
inline constexpr Tag kIntegerValue = VarintTag(2);
}  // namespace map_entry

namespace graph_def {
inline constexpr Tag kNode = BytesTag(1);
inline constexpr Tag kLibrary = BytesTag(2);
inline constexpr Tag kVersions = BytesTag(4);
}  // namespace graph_def

namespace version_def {
inline constexpr Tag kProducer = VarintTag(1);
inline constexpr Tag kMinConsumer = VarintTag(2);
inline constexpr Tag kBadConsumers = BytesTag(3);
}  // namespace version_def

namespace node_def {
inline constexpr Tag kName = BytesTag(1);
inline constexpr Tag kOp = BytesTag(2);
inline constexpr Tag kInput = BytesTag(3);
inline constexpr Tag kDevice = BytesTag(4);
inline constexpr Tag kAttr = BytesTag(5);
}  // namespace node_def

namespace attr_value {
inline constexpr Tag kList = BytesTag(1);
inline constexpr Tag kString = BytesTag(2);
inline constexpr Tag kInt = VarintTag(3);
inline constexpr Tag kFloat = Fixed32Tag(4);
inline constexpr Tag kBool = VarintTag(5);
inline constexpr Tag kType = VarintTag(6);
inline constexpr Tag kShape = BytesTag(7);
inline constexpr Tag kTensor = BytesTag(8);
inline constexpr Tag kPlaceholder = BytesTag(9);
inline constexpr Tag kFunction = BytesTag(10);
}  // namespace attr_value

namespace list_value {
inline constexpr Tag kStrings = BytesTag(2);
inline constexpr Tag kInts = BytesTag(3);
inline constexpr Tag kFloats = BytesTag(4);
inline constexpr Tag kBools = BytesTag(5);
inline constexpr Tag kTypes = BytesTag(6);
inline constexpr Tag kShapes = BytesTag(7);
inline constexpr Tag kTensors = BytesTag(8);
inline constexpr Tag kFunctions = BytesTag(9);
}  // namespace list_value

namespace name_attr_list {
inline constexpr Tag kName = BytesTag(1);
inline constexpr Tag kAttr = BytesTag(2);
}  // namespace name_attr_list

namespace shape_proto {
inline constexpr Tag kDim = BytesTag(2);
inline constexpr Tag kUnknownRank = VarintTag(3);
inline constexpr Tag kDimSize = VarintTag(1);
}  // namespace shape_proto

namespace tensor_proto {
inline constexpr Tag kDType = VarintTag(1);
inline constexpr Tag kShape = BytesTag(2);
inline constexpr Tag kContent = BytesTag(4);
inline constexpr Tag kFloats = BytesTag(5);
inline constexpr Tag kDoubles = BytesTag(6);
inline constexpr Tag kInts = BytesTag(7);
inline constexpr Tag kStrings = BytesTag(8);
inline constexpr Tag kComplex64s = BytesTag(9);
inline constexpr Tag kInt64s = BytesTag(10);
inline constexpr Tag kBools = BytesTag(11);
inline constexpr Tag kComplex128s = BytesTag(12);
inline constexpr Tag kHalves = BytesTag(13);
inline constexpr Tag kUint32s = BytesTag(16);
inline constexpr Tag kUint64s = BytesTag(17);
}  // namespace tensor_proto

namespace library_def {
inline constexpr Tag kFunction = BytesTag(1);
inline constexpr Tag kGradient = BytesTag(2);
inline constexpr Tag kRegisteredGradient = BytesTag(3);
}  // namespace library_def

namespace gradient_def {
inline constexpr Tag kFunction = BytesTag(1);
inline constexpr Tag kGradient = BytesTag(2);
}  // namespace gradient_def

namespace registered_gradient {
inline constexpr Tag kGradient = BytesTag(1);
inline constexpr Tag kOp = BytesTag(2);
}  // namespace registered_gradient

namespace function_def {
inline constexpr Tag kSignature = BytesTag(1);
inline constexpr Tag kNode = BytesTag(3);
inline constexpr Tag kResult = BytesTag(4);
inline constexpr Tag kAttr = BytesTag(5);
inline constexpr Tag kControlResult = BytesTag(6);
inline constexpr Tag kArgAttrs = BytesTag(7);
inline constexpr Tag kResourceId = BytesTag(8);
inline constexpr Tag kArgAttr = BytesTag(1);
}  // namespace function_def

namespace op_def {
inline constexpr Tag kName = BytesTag(1);
inline constexpr Tag kInput = BytesTag(2);
inline constexpr Tag kOutput = BytesTag(3);
inline constexpr Tag kAttr = BytesTag(4);
inline constexpr Tag kIsStateful = VarintTag(17);
inline constexpr Tag kControlOutput = BytesTag(20);
}  // namespace op_def

namespace arg_def {
inline constexpr Tag kName = BytesTag(1);
inline constexpr Tag kType = VarintTag(3);
inline constexpr Tag kTypeAttr = BytesTag(4);
inline constexpr Tag kNumberAttr = BytesTag(5);
inline constexpr Tag kTypeListAttr = BytesTag(6);
inline constexpr Tag kIsReference = VarintTag(16);
}  // namespace arg_def

namespace saved_model {
inline constexpr Tag kSchemaVersion = VarintTag(1);
inline constexpr Tag kMetaGraph = BytesTag(2);
}  // namespace saved_model

namespace meta_graph {
inline constexpr Tag kInfo = BytesTag(1);
inline constexpr Tag kGraph = BytesTag(2);
inline constexpr Tag kSaver = BytesTag(3);
inline constexpr Tag kCollection = BytesTag(4);
inline constexpr Tag kSignature = BytesTag(5);
inline constexpr Tag kAsset = BytesTag(6);
}  // namespace meta_graph

namespace meta_info {
inline constexpr Tag kTag = BytesTag(4);
}  // namespace meta_info

namespace saver_def {
inline constexpr Tag kRestoreOp = BytesTag(3);
}  // namespace saver_def

namespace collection_def {
inline constexpr Tag kNodes = BytesTag(1);
inline constexpr Tag kBytes = BytesTag(2);
inline constexpr Tag kAnys = BytesTag(5);
inline constexpr Tag kItem = BytesTag(1);
inline constexpr Tag kAnyValue = BytesTag(2);
}  // namespace collection_def

namespace variable_def {
inline constexpr Tag kName = BytesTag(1);
inline constexpr Tag kInitializer = BytesTag(2);
inline constexpr Tag kPart = BytesTag(4);
}  // namespace variable_def

namespace variable_part {
inline constexpr Tag kWholeName = BytesTag(1);
inline constexpr Tag kWholeShape = BytesTag(2);
inline constexpr Tag kOffset = BytesTag(3);
inline constexpr Tag kShape = BytesTag(4);
}  // namespace variable_part

namespace signature_def {
inline constexpr Tag kInput = BytesTag(1);
inline constexpr Tag kOutput = BytesTag(2);
inline constexpr Tag kMethod = BytesTag(3);
}  // namespace signature_def

namespace tensor_info {
inline constexpr Tag kName = BytesTag(1);
inline constexpr Tag kDType = VarintTag(2);
inline constexpr Tag kShape = BytesTag(3);
inline constexpr Tag kSparse = BytesTag(4);
inline constexpr Tag kComposite = BytesTag(5);
}  // namespace tensor_info

namespace sparse_info {
inline constexpr Tag kValues = BytesTag(1);
inline constexpr Tag kIndices = BytesTag(2);
inline constexpr Tag kDenseShape = BytesTag(3);
}  // namespace sparse_info

namespace composite_info {
inline constexpr Tag kTypeSpec = BytesTag(1);
inline constexpr Tag kComponent = BytesTag(2);
}  // namespace composite_info

namespace asset_def {
inline constexpr Tag kTensor = BytesTag(1);
inline constexpr Tag kFileName = BytesTag(2);
}  // namespace asset_def

namespace prediction_log {
inline constexpr Tag kClassify = BytesTag(2);
inline constexpr Tag kRegress = BytesTag(3);
inline constexpr Tag kMultiInference = BytesTag(4);
inline constexpr Tag kPredict = BytesTag(6);
inline constexpr Tag kRequest = BytesTag(1);
}  // namespace prediction_log

namespace serving_request {
inline constexpr Tag kModelSpec = BytesTag(1);
inline constexpr Tag kTask = BytesTag(1);
inline constexpr Tag kInput = BytesTag(2);
inline constexpr Tag kOutputFilter = BytesTag(3);
inline constexpr Tag kSignatureName = BytesTag(3);
}  // namespace serving_request

namespace bundle_header {
inline constexpr Tag kShardCount = VarintTag(1);
inline constexpr Tag kIsBigEndian = VarintTag(2);
}  // namespace bundle_header

namespace bundle_entry {
inline constexpr Tag kDType = VarintTag(1);
inline constexpr Tag kShape = BytesTag(2);
inline constexpr Tag kShard = VarintTag(3);
inline constexpr Tag kOffset = VarintTag(4);
inline constexpr Tag kSize = VarintTag(5);
inline constexpr Tag kChecksum = Fixed32Tag(6);
inline constexpr Tag kSlice = BytesTag(7);
}  // namespace bundle_entry

namespace slice_proto {
inline constexpr Tag kExtent = BytesTag(1);
inline constexpr Tag kStart = VarintTag(1);
inline constexpr Tag kLength = VarintTag(2);
}  // namespace slice_proto

}  // namespace graphrw
