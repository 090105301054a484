// The signatures that a SavedModel holds for ops that graphrw does not know.
#pragma once

#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"
#include "graphrw/ir/op.h"
#include "graphrw/saved_model.pb.h"

namespace graphrw {

// Such an op stays unknown, so no rule touches its nodes. Its signature only gives its outputs
// their types, and the names by which a function reads them.
class CustomOps {
 public:
  explicit CustomOps(const saved::MetaGraph::OpList& all);
  CustomOps(const CustomOps&) = delete;
  CustomOps& operator=(const CustomOps&) = delete;

  const saved::MetaGraph::OpList& list() const { return list_; }

  // An op that has the outputs of `op`. It is `op` itself unless `custom` holds its signature.
  static Op Described(const CustomOps* custom, Op op);

 private:
  saved::MetaGraph::OpList list_;
  absl::flat_hash_map<absl::string_view, Op::Entry> entries_;  // They refer to `list_`.
};

}  // namespace graphrw
