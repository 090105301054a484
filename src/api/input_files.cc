// Reads the values of a model's inputs from files.

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "api/model_state.h"
#include "eval/request.h"
#include "formats/files/file.h"
#include "graphrw/io/npy.h"
#include "graphrw/verify.h"
#include "support/names.h"

namespace graphrw {
namespace {

// The input that a file is for, where the user gives no name.
absl::StatusOr<std::string> OnlyInput(const Model& pruned, const std::string& path) {
  std::vector<std::string> names = pruned.inputs();
  for (const Setup::Asset& asset : SetupOf(pruned).assets)
    std::erase(names, absl::StripSuffix(asset.tensor, ":0"));
  if (names.size() == 1) return names[0];
  return Invalid(path, ": the model has ", names.size(),
                 " inputs; say which this is for, as NAME=FILE");
}

absl::StatusOr<NamedTensors> ReadFile(const Model& pruned, std::string name,
                                      const std::string& path) {
  ASSIGN_OR_RETURN(const auto file, MappedFile::Open(path));
  const absl::string_view bytes = file->bytes();
  // An input of bytes may be a zip archive too, so the first member's name must be that of an
  // array.
  if (absl::StartsWith(bytes, "PK\3\4") && absl::StrContains(bytes.substr(0, 1024), ".npy")) {
    ASSIGN_OR_RETURN(NamedTensors arrays, ReadNpz(path));
    if (arrays.contains(name)) return NamedTensors{{name, arrays[name]}};
    if (arrays.size() != 1 || (name.empty() && pruned.inputs().size() != 1))
      return name.empty() ? absl::StatusOr<NamedTensors>(std::move(arrays))
                          : Invalid(path, ": it has no array named ", Quoted(name));
    return NamedTensors{{name.empty() ? pruned.inputs()[0] : name, arrays.begin()->second}};
  }
  if (name.empty()) {
    ASSIGN_OR_RETURN(name, OnlyInput(pruned, path));
  }
  const absl::StatusOr<eval::Request> request =
      eval::ResolveRequest(pruned.module().graph, {{name, {}}}, {});
  if (request.ok() && request->fed[0]->dtype() == DType::kString &&
      !absl::StartsWith(bytes, "\x93NUMPY")) {
    const int rank = std::max(request->fed[0]->producer()->attr("shape").as_shape().rank(), 0);
    return NamedTensors{{name, Tensor::Strings(Ints(rank, 1), {std::string(bytes)})}};
  }
  const absl::StatusOr<Tensor> array = ParseNpy(bytes);
  RETURN_IF_ERROR(file->CheckUnchanged());
  RETURN_IF_ERROR(At(path, array.status()));
  return NamedTensors{{name, *array}};
}

}  // namespace

absl::StatusOr<NamedTensors> ReadInputs(
    const Model& model, const std::vector<std::pair<std::string, std::string>>& files) {
  NamedTensors inputs;
  if (files.empty()) return inputs;
  ASSIGN_OR_RETURN(const Model pruned, PrunedCopy(model));
  for (const auto& [given_name, path] : files) {
    ASSIGN_OR_RETURN(const NamedTensors arrays, ReadFile(pruned, given_name, path));
    for (const auto& [name, array] : arrays) {
      if (!inputs.emplace(name, array).second)
        return Invalid("input ", Quoted(name), " is given twice");
    }
  }
  return inputs;
}

}  // namespace graphrw
