#include "io/warmup.h"

#include <cstring>
#include <optional>

#include "absl/algorithm/container.h"
#include "io/checksum.h"
#include "io/fields.h"
#include "io/limits.h"
#include "io/tensor_proto.h"

namespace graphrw {
namespace {

using Binding = Signature::Binding;

// A TFRecord is its length, the checksum of that, its bytes, and their checksum.
constexpr size_t kLengthBytes = sizeof(uint64_t);
constexpr size_t kChecksumBytes = sizeof(uint32_t);

std::optional<absl::string_view> ConsumeRecord(absl::string_view& file) {
  constexpr size_t kFrameBytes = kLengthBytes + 2 * kChecksumBytes;
  if (file.size() < kFrameBytes) return std::nullopt;
  uint64_t length = 0;
  std::memcpy(&length, file.data(), kLengthBytes);
  if (length > file.size() - kFrameBytes || length > kMaxMessageBytes) return std::nullopt;
  const absl::string_view record = file.substr(kLengthBytes + kChecksumBytes, length);
  file.remove_prefix(kFrameBytes + length);
  return record;
}

void AppendRecord(absl::string_view record, std::string& file) {
  const uint64_t length = record.size();
  const absl::string_view header(reinterpret_cast<const char*>(&length), kLengthBytes);
  for (absl::string_view part : {header, record}) {
    Checksum checksum;
    checksum.Add(part);
    const uint32_t masked = checksum.Masked();
    file.append(part.data(), part.size());
    file.append(reinterpret_cast<const char*>(&masked), kChecksumBytes);
  }
}

const Binding* Find(absl::Span<const Binding> bindings, absl::string_view key) {
  const auto* found = absl::c_find_if(bindings, [&](const Binding& binding) {
    return (binding.whole != nullptr ? binding.whole->key : binding.key) == key;
  });
  return found != bindings.end() ? found : nullptr;
}

bool AreAmong(absl::Span<const Binding> some, absl::Span<const Binding> all) {
  return absl::c_all_of(some, [&](const Binding& one) {
    return absl::c_any_of(all, [&](const Binding& other) { return other.key == one.key; });
  });
}

// The signature that a request or a task names, as it was and as it is.
struct Change {
  const Signature* before;
  const Signature* after;
};

class Adapter {
 public:
  Adapter(absl::Span<const Signature> before, absl::Span<const Signature> after)
      : before_(before), after_(after) {}

  // Nothing where the request has to go.
  std::optional<std::string> Adapt(absl::string_view log) const {
    for (FieldReader field(log); field.Next();) {
      const absl::string_view request = BytesField(field.bytes(), prediction_log::kRequest);
      const absl::string_view examples = BytesField(request, serving_request::kInput);
      auto takes_examples = [&](absl::string_view task) { return TakesExamples(task, examples); };
      switch (field.tag()) {
        case prediction_log::kPredict:
          return AdaptPrediction(log, request);
        case prediction_log::kClassify:
        case prediction_log::kRegress:
          if (!takes_examples(request)) return std::nullopt;
          break;
        case prediction_log::kMultiInference:
          if (!absl::c_all_of(RepeatedField(request, serving_request::kTask), takes_examples)) {
            return std::nullopt;
          }
          break;
        default:
          break;
      }
    }
    return std::string(log);
  }

 private:
  // Nothing where the signature is gone, or has an input that no request can know of.
  std::optional<Change> ChangeOf(absl::string_view request) const {
    absl::string_view name = BytesField(BytesField(request, serving_request::kModelSpec),
                                        serving_request::kSignatureName);
    if (name.empty()) name = "serving_default";
    auto is_named = [&](const Signature& signature) { return signature.name == name; };
    const Change change = {absl::c_find_if(before_, is_named), absl::c_find_if(after_, is_named)};
    if (change.before == before_.end() || change.after == after_.end() ||
        !AreAmong(change.after->inputs, change.before->inputs)) {
      return std::nullopt;
    }
    return change;
  }

  // A classification or a regression feeds a vector of examples, and reads outputs of fixed names.
  bool TakesExamples(absl::string_view task, absl::string_view input) const {
    const std::optional<Change> change = ChangeOf(task);
    if (!change || !AreAmong(change->after->outputs, change->before->outputs)) return false;
    // Either kind of list has its examples in its first field.
    FieldReader list(input);
    const int64_t count = list.Next() ? std::ssize(RepeatedField(list.bytes(), BytesTag(1))) : 0;
    return change->after->inputs.size() == change->before->inputs.size() &&
           absl::c_all_of(change->after->inputs, [&](const Binding& binding) {
             return Fits(*change, binding.key, Shape::Of({count}));
           });
  }

  // A value that the old signature's shape did not fit either was accepted all the same.
  static bool Fits(const Change& change, absl::string_view key, const Shape& shape) {
    const Binding* before = Find(change.before->inputs, key);
    const Binding* after = Find(change.after->inputs, key);
    return before == nullptr || after == nullptr || after->shape == before->shape ||
           after->shape.CompatibleWith(shape);
  }

  std::optional<std::string> AdaptPrediction(absl::string_view log,
                                             absl::string_view request) const {
    const std::optional<Change> change = ChangeOf(request);
    if (!change) return std::nullopt;
    std::string kept;
    for (FieldReader field(request); field.Next();) {
      if (field.tag() == serving_request::kInput) {
        const absl::string_view key = BytesField(field.bytes(), map_entry::kKey);
        const absl::string_view tensor = BytesField(field.bytes(), map_entry::kValue);
        const absl::StatusOr<Shape> shape = DecodeShape(BytesField(tensor, tensor_proto::kShape));
        if (!shape.ok() || !Fits(*change, key, *shape)) return std::nullopt;
        if (Find(change->after->inputs, key) == nullptr) continue;
      } else if (field.tag() == serving_request::kOutputFilter) {
        if (Find(change->after->outputs, field.bytes()) == nullptr) continue;
      }
      field.AppendTo(kept);
    }
    if (kept == request) return std::string(log);
    MessageWriter out;
    out.Nested(prediction_log::kPredict, [&] { out.Bytes(prediction_log::kRequest, kept); });
    return out.rope().Flatten();
  }

  absl::Span<const Signature> before_;
  absl::Span<const Signature> after_;
};

}  // namespace

Warmup AdaptWarmup(absl::string_view file, absl::Span<const Signature> before,
                   absl::Span<const Signature> after) {
  const Adapter adapter(before, after);
  Warmup warmup;
  while (const std::optional<absl::string_view> log = ConsumeRecord(file)) {
    if (const std::optional<std::string> adapted = adapter.Adapt(*log)) {
      AppendRecord(*adapted, warmup.file);
    } else {
      ++warmup.dropped;
    }
  }
  // What is no record is not ours to judge.
  warmup.file.append(file.data(), file.size());
  return warmup;
}

}  // namespace graphrw
