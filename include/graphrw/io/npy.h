// NumPy's .npy files.
#pragma once

#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "graphrw/ir/tensor.h"

namespace graphrw {

// Numbers and booleans in either byte order and either element order, and fixed-width strings.
absl::StatusOr<Tensor> ParseNpy(absl::string_view bytes);
absl::StatusOr<Tensor> ReadNpy(const std::string& path);

// The arrays of an .npz archive, by their names.
absl::StatusOr<std::map<std::string, Tensor>> ReadNpz(const std::string& path);

// NumPy has no bfloat16, which is written as float32, and no quantized types, which are written
// as their integers.
absl::StatusOr<std::string> SerializeNpy(const Tensor& tensor);
absl::Status WriteNpy(const Tensor& tensor, const std::string& path);

}  // namespace graphrw
