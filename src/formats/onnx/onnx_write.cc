#include "formats/onnx/onnx_write.h"

#include "formats/limits.h"
#include "formats/onnx/translation.h"
#include "formats/protobuf/wire.h"
#include "support/names.h"
#include "support/status.h"

namespace graphrw {
namespace {

constexpr int64_t kIrVersion = 8;
constexpr int64_t kOpset = 18;
constexpr int64_t kMachineLearningOpset = 3;
// A runtime can map external weights that start at a page.
constexpr int64_t kPageBytes = 4096;
constexpr int64_t kLargestWeights = int64_t{1} << 38;

// With `external`, large elements go there.
void AppendInitializer(const std::string& name, const Tensor& tensor, const std::string& data_name,
                       Rope* external, MessageWriter& out) {
  onnx::Tensor header;
  header.set_name(name);
  header.set_data_type(onnx::TypeNumber(tensor.dtype()));
  header.mutable_dims()->Add(tensor.shape().begin(), tensor.shape().end());
  for (int64_t i = 0; i < tensor.size() && !tensor.is_plain(); ++i)
    header.add_string_data(tensor.string_at(i));
  const int64_t bytes = tensor.size() * static_cast<int64_t>(ElementSize(tensor.dtype()));
  const bool is_external = external != nullptr && bytes >= kPageBytes;
  if (is_external) {
    external->Append(std::string(-external->size() & (kPageBytes - 1), '\0'));
    header.set_data_location(onnx::Tensor::EXTERNAL);
    for (const auto& [key, value] : {std::pair("location", data_name),
                                     {"offset", absl::StrCat(external->size())},
                                     {"length", absl::StrCat(bytes)}}) {
      onnx::Tensor::Entry& entry = *header.add_external_data();
      entry.set_key(key);
      entry.set_value(value);
    }
    external->AppendElements(tensor);
  }
  out.Nested(BytesTag(onnx::Graph::kInitializerFieldNumber), [&] {
    out.rope().Append(header.SerializeAsString());
    if (is_external || !tensor.is_plain()) return;
    out.Integer(BytesTag(onnx::Tensor::kRawDataFieldNumber), bytes);
    out.rope().AppendElements(tensor);
  });
}

}  // namespace

absl::StatusOr<EncodedOnnx> EncodeOnnx(const StoredModel& model, const std::string& data_name,
                                       int64_t most_bytes) {
  onnx::Graph graph;
  graph.set_name("main");
  onnx::Emitter emit(graph);
  RETURN_IF_ERROR(onnx::Translate(model, graph, emit));
  for (const auto& [name, tensor] : emit.constants()) {
    if (onnx::TypeNumber(tensor.dtype()) == 0)
      return Unsupported("ONNX Runtime lacks the type ", DTypeName(tensor.dtype()), " of ",
                         Quoted(name));
    if (tensor.size() > (tensor.is_plain() ? kLargestWeights : kMaxMessageBytes / 2))
      return Unsupported("the constant ", Quoted(name), " is too large for ONNX");
  }
  onnx::Model header;
  header.set_ir_version(kIrVersion);
  header.set_producer_name("graphrw");
  header.add_opset_import()->set_version(kOpset);
  if (absl::c_any_of(graph.node(), std::mem_fn(&onnx::Node::has_domain))) {
    onnx::Model::Opset& opset = *header.add_opset_import();
    opset.set_domain("ai.onnx.ml");
    opset.set_version(kMachineLearningOpset);
  }
  const std::string nodes = graph.SerializeAsString();
  for (const bool is_split : {false, true}) {
    EncodedOnnx encoded;
    MessageWriter out;
    out.rope().Append(header.SerializeAsString());
    out.Nested(BytesTag(onnx::Model::kGraphFieldNumber), [&] {
      out.rope().Append(nodes);
      for (const auto& [name, tensor] : emit.constants())
        AppendInitializer(name, tensor, data_name, is_split ? &encoded.external_data : nullptr,
                          out);
    });
    encoded.model = std::move(out.rope());
    if (encoded.model.size() <= most_bytes) return encoded;
  }
  return Invalid("the model is over 2 GiB even without its weights");
}

}  // namespace graphrw
