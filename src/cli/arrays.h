// The outputs of `graphrw run`.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "graphrw/graphrw.h"

namespace graphrw::cli {

struct Array {
  std::string name;
  Tensor value;
  std::string path = {};  // Once it is saved.
};

// `destination` is a .npy file for the only array, or a folder for a file named after each.
absl::Status SaveArrays(std::vector<Array>& arrays, const std::string& destination,
                        absl::Span<const std::string> spared_files);

void PrintText(const std::vector<Array>& arrays, bool shows_all);

}  // namespace graphrw::cli
