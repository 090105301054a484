#include "formats/saved_model/warmup.h"

#include <cstring>
#include <optional>

#include "absl/algorithm/container.h"
#include "formats/checkpoint/checksum.h"
#include "formats/graphdef/tensor_proto.h"
#include "formats/limits.h"
#include "graphrw/warmup.pb.h"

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
struct SignatureChange {
  const Signature* before;
  const Signature* after;
};

class Adapter {
 public:
  Adapter(absl::Span<const Signature> before, absl::Span<const Signature> after)
      : before_(before), after_(after) {}

  // Nothing where the request has to go.
  std::optional<std::string> Adapt(absl::string_view record) const {
    absl::StatusOr<warmup::Log> log = ParseMessage<warmup::Log>(record);
    if (!log.ok()) return std::string(record);
    if (log->has_predict_log()) {
      const size_t size = log->ByteSizeLong();
      if (!AdaptPrediction(*log->mutable_predict_log()->mutable_request())) return std::nullopt;
      return log->ByteSizeLong() == size ? std::string(record) : log->SerializeAsString();
    }
    const warmup::Task& task =
        (log->has_classify_log() ? log->classify_log() : log->regress_log()).request();
    const warmup::Tasks& tasks = log->multi_inference_log().request();
    auto fits = [&](const auto& choice) {
      return TakesExamples(choice.model_spec(), tasks.input());
    };
    const bool is_single = log->has_classify_log() || log->has_regress_log();
    if (is_single ? !TakesExamples(task.model_spec(), task.input())
                  : !absl::c_all_of(tasks.tasks(), fits))
      return std::nullopt;
    return std::string(record);
  }

 private:
  // Nothing where the signature is gone, or has an input that no request can know of.
  std::optional<SignatureChange> ChangeOf(const warmup::ModelSpec& spec) const {
    const std::string name =
        spec.signature_name().empty() ? "serving_default" : spec.signature_name();
    auto is_named = [&](const Signature& signature) { return signature.name == name; };
    const SignatureChange change = {absl::c_find_if(before_, is_named),
                                    absl::c_find_if(after_, is_named)};
    if (change.before == before_.end() || change.after == after_.end() ||
        !AreAmong(change.after->inputs, change.before->inputs)) {
      return std::nullopt;
    }
    return change;
  }

  // A classification or a regression feeds a vector of examples, and reads outputs of fixed names.
  bool TakesExamples(const warmup::ModelSpec& spec, const warmup::Examples& input) const {
    const std::optional<SignatureChange> change = ChangeOf(spec);
    if (!change || !AreAmong(change->after->outputs, change->before->outputs)) return false;
    const int64_t count =
        input.example_list().examples_size() + input.example_list_with_context().examples_size();
    return change->after->inputs.size() == change->before->inputs.size() &&
           absl::c_all_of(change->after->inputs, [&](const Binding& binding) {
             return Fits(*change, binding.key, Shape::Of({count}));
           });
  }

  // A value that the old signature's shape did not fit either was accepted all the same.
  static bool Fits(const SignatureChange& change, absl::string_view key, const Shape& shape) {
    const Binding* before = Find(change.before->inputs, key);
    const Binding* after = Find(change.after->inputs, key);
    return before == nullptr || after == nullptr || after->shape == before->shape ||
           after->shape.CompatibleWith(shape);
  }

  // Returns whether the request can stay.
  bool AdaptPrediction(warmup::PredictRequest& request) const {
    const std::optional<SignatureChange> change = ChangeOf(request.model_spec());
    if (!change) return false;
    const warmup::PredictRequest whole = request;
    request.clear_inputs();
    request.clear_output_filter();
    for (const warmup::PredictRequest::Input& input : whole.inputs()) {
      const absl::StatusOr<Shape> shape =
          DecodeShape(input.value().tensor_shape().SerializeAsString());
      if (!shape.ok() || !Fits(*change, input.key(), *shape)) return false;
      if (Find(change->after->inputs, input.key()) != nullptr) *request.add_inputs() = input;
    }
    for (const std::string& key : whole.output_filter()) {
      if (Find(change->after->outputs, key) != nullptr) request.add_output_filter(key);
    }
    return true;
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
