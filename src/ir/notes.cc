#include "ir/notes.h"

#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/strip.h"
#include "ir/graph.h"

namespace graphrw {

void DropStaleColocation(const std::vector<Node*>& nodes) {
  absl::flat_hash_set<absl::string_view> names;
  for (Node* node : nodes) {
    const AttrValue* groups = node->attrs().Find("_class");
    if (groups == nullptr) continue;
    if (names.empty()) {
      for (const Node* other : nodes) {
        if (other->naming() == Naming::kExact) names.insert(other->name());
      }
    }
    std::vector<AttrValue> kept;
    for (const AttrValue& group : groups->as_list()) {
      absl::string_view name = group.as_string();
      if (!absl::ConsumePrefix(&name, "loc:@") || names.contains(name)) kept.push_back(group);
    }
    if (kept.size() == groups->as_list().size()) continue;
    Graph::SetAttrs(node, kept.empty()
                              ? node->attrs().Without("_class")
                              : node->attrs().With("_class", AttrValue::List(std::move(kept))));
  }
}

}  // namespace graphrw
