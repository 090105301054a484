#include "report/scramble.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "ops/compute.h"
#include "ops/traits.h"
#include "report/census.h"
#include "support/names.h"
#include "support/status.h"
#define XXH_INLINE_ALL
#include "xxhash.h"

namespace graphrw {
namespace {

// Integer constants up to this size are taken for axes, shapes and bounds.
constexpr int64_t kLongestList = 64;

// Each repeat of a last element, which takes no room in a file, becomes an element that does.
constexpr int64_t kLongestRepeat = 1 << 26;

// Any element of a stream can be drawn at any time, so new weights take no memory.
uint64_t RandomBits(uint64_t stream, int64_t index) {
  return XXH3_64bits_withSeed(&index, sizeof(index), stream);
}

absl::StatusOr<Tensor> Cast(const Tensor& tensor, DType dtype) {
  if (tensor.dtype() == dtype) return tensor;
  ASSIGN_OR_RETURN(const Tensors result,
                   Compute(Op::Named("Cast"), {{"DstT", dtype}}, {tensor}, {.may_defer = true}));
  return result[0];
}

Tensor Reinterpret(const Tensor& tensor, DType dtype, Ints shape) {
  const size_t bytes = tensor.size() * ElementSize(tensor.dtype());
  return Tensor::Copy(dtype, std::move(shape), {static_cast<const char*>(tensor.data()), bytes});
}

// What random floats take over from the real ones, so that the model still computes sane numbers,
// variances stay positive, and rules that test for zeros or finiteness see the same.
struct FloatProfile {
  explicit FloatProfile(const Tensor& floats) {
    double sum_of_squares = 0;
    int64_t index = 0;
    floats.ForEachPiece(floats.stored_size(), [&](absl::string_view bytes) {
      for (size_t at = 0; at < bytes.size(); at += sizeof(float), ++index) {
        float value = 0;
        std::memcpy(&value, bytes.data() + at, sizeof(value));
        if (value == 0 || !std::isfinite(value)) {
          KeepIfFirst(index, value);
          continue;
        }
        has_negative |= value < 0;
        has_positive |= value > 0;
        sum_of_squares += double{value} * value;
      }
      return true;
    });
    const double size = std::sqrt(sum_of_squares / static_cast<double>(index));
    scale = size > 0 ? std::exp2(std::clamp(std::round(std::log2(size)), -100.0, 126.0)) : 1;
  }

  void KeepIfFirst(int64_t index, float value) {
    auto is_alike = [&](auto& other) {
      return std::fpclassify(other.second) == std::fpclassify(value);
    };
    if (absl::c_none_of(kept, is_alike)) kept.emplace_back(index, value);
  }

  float scale = 1;
  bool has_negative = false;
  bool has_positive = false;
  std::vector<std::pair<int64_t, float>> kept;
};

absl::StatusOr<Tensor> RandomFloats(const Tensor& original, uint64_t stream) {
  ASSIGN_OR_RETURN(const Tensor floats, Cast(original, DType::kF32));
  const FloatProfile profile(floats);
  // Both ranges have a root mean square of about 1.
  const bool has_both_signs = profile.has_negative && profile.has_positive;
  const float scale = profile.has_negative ? -profile.scale : profile.scale;
  const float low = has_both_signs ? -1.75F : 0.5F;
  const float width = has_both_signs ? 3.5F : 1;
  auto produce = [=, kept = profile.kept](int64_t first, int64_t count, void* out) {
    auto* values = static_cast<float*>(out);
    for (int64_t i = 0; i < count; ++i) {
      // An odd multiple of 2^-22, so that no value is zero.
      const auto unit = static_cast<float>(RandomBits(stream, first + i) >> 42 | 1) * 0x1p-22F;
      values[i] = scale * (low + width * unit);
    }
    for (const auto& [index, value] : kept) {
      if (index >= first && index < first + count) values[index - first] = value;
    }
  };
  return Cast(Tensor::Deferred(DType::kF32, original.shape(), 1, produce), original.dtype());
}

// Integers stay within their bounds, since they may be indices. Quantized ones take any bits.
Tensor RandomIntegers(const Tensor& original, uint64_t stream) {
  int64_t least = std::numeric_limits<int64_t>::min();
  int64_t greatest = std::numeric_limits<int64_t>::max();
  if (IsInteger(original.dtype()) || original.dtype() == DType::kBool) {
    std::swap(least, greatest);
    for (int64_t i = 0; i < original.stored_size(); ++i) {
      const int64_t value = original.IntAt(i);
      least = std::min(least, value);
      greatest = std::max(greatest, value);
    }
  }
  const uint64_t span = static_cast<uint64_t>(greatest) - static_cast<uint64_t>(least) + 1;
  const size_t size = ElementSize(original.dtype());
  auto produce = [=](int64_t first, int64_t count, void* out) {
    for (int64_t i = 0; i < count; ++i) {
      const uint64_t bits = RandomBits(stream, first + i);
      const uint64_t value = span == 0 ? bits : static_cast<uint64_t>(least) + bits % span;
      std::memcpy(static_cast<char*>(out) + i * size, &value, size);
    }
  };
  return Tensor::Deferred(original.dtype(), original.shape(), 1, produce);
}

// Does some user read it as a shape, or as a bound of a quantization range?
bool IsStructural(const Value& value) {
  for (const Use& use : value.uses()) {
    const Node& user = *use.user();
    int64_t end = 0;
    for (const ArgSignature& input : user.op().inputs()) {
      end += user.op().CountOf(input, user.attrs());
      if (use.index() >= end) continue;
      const bool is_range =
          absl::StrContains(user.op().name(), "uant") &&
          (absl::StrContains(input.name, "min") || absl::StrContains(input.name, "max"));
      if (is_range || DeterminesShape(user.op(), input.name)) return true;
      break;
    }
  }
  return false;
}

class Scrambler {
 public:
  explicit Scrambler(uint64_t seed) : seed_(seed) {}

  absl::Status Scramble(Node& node) {
    const bool is_structural = node.Is("Const") && IsStructural(*node.output());
    const Attrs attrs = node.attrs();
    for (const Attr& attr : attrs.all()) {
      // A custom op may keep weights in any attribute, and in lists.
      const bool is_list = attr.value.kind() == AttrValue::kList;
      const auto items = is_list ? attr.value.as_list() : absl::MakeConstSpan(&attr.value, 1);
      if (items.empty() || items[0].as_tensor() == nullptr) continue;
      const int64_t replaced_before = summary_.replaced_tensors;
      std::vector<AttrValue> scrambled;
      for (const AttrValue& item : items) {
        if (item.as_tensor() == nullptr) continue;
        ASSIGN_OR_RETURN(scrambled.emplace_back(), Scramble(*item.as_tensor(), is_structural));
      }
      if (summary_.replaced_tensors == replaced_before) continue;
      AttrValue value = is_list ? AttrValue::List(std::move(scrambled)) : scrambled[0];
      Graph::SetAttrs(&node, node.attrs().With(attr.name, std::move(value)));
    }
    return absl::OkStatus();
  }

  const Scrambling& summary() const { return summary_; }

 private:
  struct HashTensor {
    size_t operator()(const Tensor& tensor) const { return tensor.Hash(); }
  };

  absl::StatusOr<Tensor> Scramble(const Tensor& tensor, bool is_structural) {
    const DType dtype = tensor.dtype();
    if (!tensor.is_plain() && dtype != DType::kString) {
      return Unsupported("a constant of type ", DTypeName(dtype), " cannot be scrambled");
    }
    const bool is_list =
        tensor.is_plain() && !IsParameterType(dtype) && tensor.size() <= kLongestList;
    if (is_structural || is_list || tensor.stored_size() <= 1 || tensor.IsSplat()) {
      ++summary_.kept_tensors;
      summary_.kept_bytes += tensor.stored_bytes();
      return tensor;
    }
    ++summary_.replaced_tensors;
    summary_.replaced_bytes += tensor.stored_bytes();
    const auto [entry, is_new] = replacements_.try_emplace(tensor);
    if (is_new) {
      if (tensor.size() - tensor.stored_size() > kLongestRepeat) {
        return Unsupported("its last element repeats too often for it to be scrambled");
      }
      const uint64_t stream = RandomBits(seed_, std::ssize(replacements_));
      ASSIGN_OR_RETURN(entry->second, Random(tensor, stream));
    }
    return entry->second;
  }

  absl::StatusOr<Tensor> Random(const Tensor& tensor, uint64_t stream) {
    if (IsFloating(tensor.dtype())) return RandomFloats(tensor, stream);
    if (IsComplex(tensor.dtype())) {
      const DType part = tensor.dtype() == DType::kC64 ? DType::kF32 : DType::kF64;
      const Tensor stored = Reinterpret(tensor, part, {2 * tensor.size()});
      ASSIGN_OR_RETURN(const Tensor parts, RandomFloats(stored, stream));
      return Reinterpret(parts, tensor.dtype(), tensor.shape());
    }
    if (tensor.is_plain()) return RandomIntegers(tensor, stream);
    std::vector<std::string> words;
    for (int64_t i = 0; i < tensor.stored_size(); ++i) {
      const size_t number = words_.try_emplace(tensor.string_at(i), words_.size()).first->second;
      words.push_back(absl::StrCat("word", number));
    }
    return Tensor::Strings(tensor.shape(), std::move(words));
  }

  uint64_t seed_;
  Scrambling summary_;
  absl::flat_hash_map<Tensor, Tensor, HashTensor> replacements_;
  absl::flat_hash_map<std::string, size_t> words_;
};

}  // namespace

absl::StatusOr<Scrambling> ScrambleWeights(Module& module, uint64_t seed) {
  for (const auto& function : module.functions()) {
    if (function->is_opaque()) {
      return Unsupported("function ", Quoted(function->name),
                         " cannot be read, so its constants cannot be scrambled");
    }
  }
  Scrambler scrambler(seed);
  for (Graph* graph : module.Graphs()) {
    for (Node* node : graph->AllNodes()) {
      if (absl::Status status = scrambler.Scramble(*node); !status.ok()) {
        return At(absl::StrCat("node ", Quoted(node->name())), status);
      }
    }
  }
  return scrambler.summary();
}

}  // namespace graphrw
