// How TensorFlow names one output of a node.
#pragma once

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "ir/node.h"

namespace graphrw {

struct TensorName {
  absl::string_view node;
  int port = 0;
};

// "node:1", or "node" for its first output.
inline TensorName ParseTensorName(absl::string_view name) {
  size_t digits = name.size();
  while (digits > 0 && absl::ascii_isdigit(name[digits - 1])) --digits;
  int port = 0;
  if (digits == 0 || name[digits - 1] != ':' || !absl::SimpleAtoi(name.substr(digits), &port)) {
    return {name};
  }
  return {name.substr(0, digits - 1), port};
}

// "node", or "node:1" for a later port.
inline std::string NameOf(const Value& value) {
  const absl::string_view name = value.producer()->name();
  return value.port() == 0 ? std::string(name) : absl::StrCat(name, ":", value.port());
}

}  // namespace graphrw
