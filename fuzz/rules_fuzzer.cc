// A user's rule file.
#include <string>

#include "entry.h"
#include "rule_examples.h"

void graphrw::Fuzz(absl::string_view input) {
  CheckOnExamples({.files = {Source{kFuzzedFile, std::string(input)}}});
}
