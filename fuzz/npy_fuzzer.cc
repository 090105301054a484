// A .npy file.
#include <string>

#include "entry.h"
#include "io/npy.h"

void graphrw::Fuzz(absl::string_view input) {
  const absl::StatusOr<Tensor> tensor = ParseNpy(input);
  // Strings of no width make a huge array out of no bytes.
  if (!tensor.ok() || tensor->size() > std::ssize(input)) return;
  const absl::StatusOr<std::string> bytes = SerializeNpy(*tensor);
  Require(bytes.status(), "writing the array");
  Require(ParseNpy(*bytes) == tensor, "reading the same array again");
}
