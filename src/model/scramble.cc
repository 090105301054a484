#include "model/scramble.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "model/random_tensors.h"
#include "model/structure.h"
#include "ops/numeric.h"
#include "support/names.h"
#include "support/status.h"

namespace graphrw {
namespace {

// No list of axes or of strides is longer than these.
constexpr int64_t kLongestStructuralConstant = 64;
constexpr size_t kLongestStructuralAttr = 10;
// A longer string is a serialized program or engine, without which its op is useless.
constexpr size_t kLongestText = 1000;

// The string attributes that hold a name, or one of the few words that their op knows.
// clang-format off
constexpr auto kNamesAndModes = std::to_array<absl::string_view>({
    "_class", "_gradient_op_type", "_implements", "_kernel", "_user_specified_name",
    "activation_mode", "align", "api_implements", "api_preferred_device", "backward_function_name",
    "combiner", "container", "data_format", "dct_method", "direction", "dst_format", "encoding",
    "equation", "errors", "fill_mode", "filter_format", "format", "forward_function_name",
    "frame_name", "fused_ops", "input_encoding", "input_mode", "input_quant_mode", "interpolation",
    "kernel_type", "method", "mode", "noise", "output_encoding", "padding", "reduction",
    "result_type", "rnn_mode", "round_mode", "row_partition_types", "set_operation", "shared_name",
    "side", "src_format", "unit"});
// clang-format on
// The integer attributes of TensorFlow's ops that are secrets rather than sizes.
constexpr auto kKeys = std::to_array<absl::string_view>({"hash_key", "key", "seed", "seed2"});

// The end of a quantization range that a name stands for: -1, 1, or 0 for neither.
int RangeEnd(const Node& node, absl::string_view name) {
  if (!absl::StrContains(node.op().name(), "Quant") && !node.Is("Dequantize") &&
      !node.Is("Requantize")) {
    return 0;
  }
  return absl::StrContains(name, "min") ? -1 : absl::StrContains(name, "max") ? 1 : 0;
}

// A power of two, or zero, at or beyond `value` toward `end`. A range so widened is still a range.
double Widened(double value, int end) {
  if (value * end <= 0 || !std::isfinite(value)) return std::isfinite(value) ? 0 : value;
  return end * std::exp2(std::ceil(std::log2(std::abs(value))));
}

Tensor WidenedRange(const Tensor& bounds, int end) {
  double widest = 0;
  for (int64_t i = 0; i < bounds.stored_size(); ++i) {
    widest = end * std::max(end * widest, end * Widened(bounds.RealAt(i), end));
  }
  return Tensor::Splat(bounds.dtype(), bounds.shape(), widest);
}

bool IsShortText(absl::string_view text) {
  auto is_binary = [](char c) { return absl::ascii_iscntrl(c) && !absl::ascii_isspace(c); };
  return text.size() <= kLongestText && absl::c_none_of(text, is_binary);
}

class Scrambler {
 public:
  Scrambler(const Module& module, uint64_t seed, absl::Span<const double> common_numbers)
      : seed_(seed), common_numbers_(common_numbers), structural_(FindStructuralValues(module)) {}

  absl::Status Scramble(Graph& graph) {
    for (Node* node : graph.AllNodes()) {
      absl::StatusOr<Attrs> attrs = Scramble(node->attrs(), node);
      if (!attrs.ok()) return At("node " + Quoted(node->name()), attrs.status());
      Graph::SetAttrs(node, *std::move(attrs));
      graph.SetExtraFields(node, "");
    }
    return absl::OkStatus();
  }

  absl::Status Scramble(Function& function) {
    if (function.is_opaque()) return Unsupported("it cannot be read, so it cannot be scrambled");
    ASSIGN_OR_RETURN(function.attrs, Scramble(function.attrs, nullptr));
    for (Function::Parameter& parameter : function.parameters) {
      ASSIGN_OR_RETURN(parameter.attrs, Scramble(parameter.attrs, nullptr));
      parameter.extra_fields.clear();
    }
    for (Function::Result& result : function.results) result.extra_fields.clear();
    function.extra_fields.clear();
    function.extra_signature_fields.clear();
    return Scramble(function.body);
  }

  const Scrambling& summary() const { return summary_; }

 private:
  struct HashTensor {
    size_t operator()(const Tensor& tensor) const { return tensor.Hash(); }
  };

  // `node` is null for the attributes of a function. The result is always a new set, since one that
  // was read remembers its bytes, with any fields and values to spare in them.
  absl::StatusOr<Attrs> Scramble(const Attrs& attrs, const Node* node) {
    std::vector<Attr> result;
    for (const Attr& attr : attrs.all()) {
      absl::StatusOr<AttrValue> value = ScrambleAttr(attr, node);
      if (!value.ok()) return At("attribute " + Quoted(attr.name), value.status());
      if (value->kind() != AttrValue::kNone) result.push_back({attr.name, *std::move(value)});
    }
    return Attrs(std::move(result));
  }

  // Of kind kNone where the attribute is to be left out.
  absl::StatusOr<AttrValue> ScrambleAttr(const Attr& attr, const Node* node) {
    const AttrSignature* declared = node != nullptr ? node->op().FindAttr(attr.name) : nullptr;
    const bool is_note = absl::StartsWith(attr.name, "_");
    const bool is_list = attr.value.kind() == AttrValue::kList;
    const AttrValue::Kind kind = is_list ? attr.value.as_list()[0].kind() : attr.value.kind();
    if (kind == AttrValue::kString) {
      const bool may_be_word = declared != nullptr || is_note || node == nullptr;
      if (may_be_word && absl::c_linear_search(kNamesAndModes, attr.name)) return attr.value;
      if (node != nullptr && node->Is("StringFormat") && attr.name == "template") {
        return AttrValue(absl::StrJoin(std::vector<std::string>(node->operand_count(), "%s"), " "));
      }
      if (declared != nullptr ? declared->has_default : is_note) return AttrValue();
    } else if (declared != nullptr && kind == AttrValue::kFloat && !is_list) {
      const int end = RangeEnd(*node, attr.name);
      return end == 0 ? attr.value : static_cast<float>(Widened(attr.value.as_float(), end));
    } else if (kind == AttrValue::kInt || kind == AttrValue::kInts) {
      const bool is_size = declared != nullptr
                               ? !absl::c_linear_search(kKeys, attr.name)
                               : is_note || attr.value.as_ints().size() <= kLongestStructuralAttr;
      if (is_size) return attr.value;
    } else if (node != nullptr && node->Is("Const") && attr.name == "value") {
      if (const Tensor* tensor = attr.value.as_tensor()) return ScrambleConstant(*node, *tensor);
    }
    return ScrambleData(attr.value);
  }

  absl::StatusOr<AttrValue> ScrambleData(const AttrValue& value) {
    switch (value.kind()) {
      case AttrValue::kString:
        if (IsShortText(value.as_string())) return AttrValue(WordFor(value.as_string()));
        return Unsupported("it holds serialized data, which cannot be replaced; cut the node off ",
                           "with --inputs or --outputs");
      case AttrValue::kInt: {
        ASSIGN_OR_RETURN(const Tensor number, Replace(Tensor::Scalar(value.as_int())));
        return AttrValue(number.IntAt(0));
      }
      case AttrValue::kInts: {
        const absl::Span<const int64_t> ints = value.as_ints();
        ASSIGN_OR_RETURN(const Tensor list, Replace(Tensor::Of({std::ssize(ints)}, ints)));
        return AttrValue(list.ToInts());
      }
      case AttrValue::kFloat: {
        ASSIGN_OR_RETURN(const Tensor number, Replace(Tensor::Scalar(value.as_float())));
        return AttrValue(static_cast<float>(number.RealAt(0)));
      }
      case AttrValue::kTensor:
        return Replace(*value.as_tensor());
      case AttrValue::kFunction: {
        ASSIGN_OR_RETURN(Attrs attrs, Scramble(value.as_function()->attrs, nullptr));
        return AttrValue(FunctionRef{value.as_function()->name, std::move(attrs)});
      }
      case AttrValue::kList:
        return ScrambleList(value.as_list());
      case AttrValue::kOpaque:
        if (value.as_opaque().empty()) return value;
        return Unsupported("it cannot be read, so it cannot be scrambled");
      default:
        return value;
    }
  }

  absl::StatusOr<AttrValue> ScrambleList(absl::Span<const AttrValue> items) {
    std::vector<AttrValue> result;
    if (items[0].kind() != AttrValue::kFloat) {
      for (const AttrValue& item : items) {
        ASSIGN_OR_RETURN(result.emplace_back(), ScrambleData(item));
      }
      return AttrValue::List(std::move(result));
    }
    std::vector<float> numbers;
    for (const AttrValue& item : items) numbers.push_back(item.as_float());
    const bool is_sorted = absl::c_is_sorted(numbers);  // As the boundaries of buckets must be.
    ASSIGN_OR_RETURN(const Tensor random, Replace(Tensor::Of<float>({std::ssize(items)}, numbers)));
    absl::c_copy(random.values<float>(), numbers.begin());
    if (is_sorted && absl::c_none_of(numbers, [](float x) { return std::isnan(x); })) {
      absl::c_sort(numbers);
    }
    return AttrValue::List({numbers.begin(), numbers.end()});
  }

  absl::StatusOr<Tensor> ScrambleConstant(const Node& node, const Tensor& tensor) {
    const Value& value = *node.output();
    if (structural_.contains(&value) && IsReal(tensor.dtype()) &&
        tensor.size() <= kLongestStructuralConstant) {
      return Keep(tensor);
    }
    for (const Use& use : value.uses()) {
      const int end = RangeEnd(*use.user(), InputNameOf(use));
      if (end == 0 || !IsFloating(tensor.dtype())) continue;
      CountReplaced(tensor);
      return WidenedRange(tensor, end);
    }
    return Replace(tensor);
  }

  // A power of two tells no more than a replacement of the same size would.
  bool IsCommon(const Tensor& tensor) const {
    const std::optional<double> value = tensor.SplatValue();
    if (!value) return tensor.size() == 0;
    int exponent = 0;
    if (*value == 0 || !std::isfinite(*value) || std::abs(std::frexp(*value, &exponent)) == 0.5) {
      return true;
    }
    return absl::c_any_of(common_numbers_, [&](double number) {
      return ops::IsWrittenAs(*value, number, tensor.dtype());
    });
  }

  Tensor Keep(const Tensor& tensor) {
    ++summary_.kept_tensors;
    summary_.kept_bytes += tensor.stored_bytes();
    return tensor;
  }

  void CountReplaced(const Tensor& tensor) {
    ++summary_.replaced_tensors;
    summary_.replaced_bytes += tensor.stored_bytes();
  }

  absl::StatusOr<Tensor> Replace(const Tensor& tensor) {
    if (!tensor.is_plain() && tensor.dtype() != DType::kString) {
      return Unsupported("a constant of type ", DTypeName(tensor.dtype()), " cannot be scrambled");
    }
    if (IsCommon(tensor)) return Keep(tensor);
    CountReplaced(tensor);
    if (!tensor.is_plain()) {
      std::vector<std::string> words;
      words.reserve(tensor.stored_size());
      for (int64_t i = 0; i < tensor.stored_size(); ++i)
        words.push_back(WordFor(tensor.string_at(i)));
      return Tensor::Strings(tensor.shape(), std::move(words));
    }
    const auto [entry, is_new] = replacements_.try_emplace(tensor);
    if (is_new) {
      ASSIGN_OR_RETURN(entry->second,
                       RandomLike(tensor, RandomBits(seed_, std::ssize(replacements_))));
    }
    return entry->second;
  }

  std::string WordFor(absl::string_view text) {
    if (text.empty()) return "";
    return absl::StrCat("word", words_.try_emplace(text, words_.size()).first->second);
  }

  const uint64_t seed_;
  const absl::Span<const double> common_numbers_;
  const absl::flat_hash_set<const Value*> structural_;
  Scrambling summary_;
  absl::flat_hash_map<Tensor, Tensor, HashTensor> replacements_;
  absl::flat_hash_map<std::string, size_t> words_;
};

}  // namespace

absl::StatusOr<Scrambling> ScrambleWeights(Module& module, uint64_t seed,
                                           absl::Span<const double> common_numbers) {
  Scrambler scrambler(module, seed, common_numbers);
  RETURN_IF_ERROR(scrambler.Scramble(module.graph));
  for (const auto& function : module.functions()) {
    RETURN_IF_ERROR(At("function " + Quoted(function->name), scrambler.Scramble(*function)));
  }
  // Among these are the paths and the lines of the program that made the model.
  module.extra_fields.clear();
  module.extra_library_fields.clear();
  return scrambler.summary();
}

}  // namespace graphrw
