// A user's target file.
#include <string>

#include "entry.h"
#include "rule_examples.h"

void graphrw::Fuzz(absl::string_view input) {
  CheckOnExamples({.target = Source{kFuzzedFile, std::string(input)}});
}
