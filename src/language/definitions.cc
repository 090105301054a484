#include "language/definitions.h"

#include <iterator>

#include "absl/algorithm/container.h"
#include "language/helpers/families.h"

namespace graphrw {

const std::vector<Helper>& BuiltInHelpers() {
  static const std::vector<Helper>& helpers = *new std::vector<Helper>([] {
    std::vector<Helper> all;
    for (auto* family :
         {OperatorHelpers, ConstantHelpers, ShapeHelpers, LayerHelpers, TracingHelpers}) {
      absl::c_move(family(), std::back_inserter(all));
    }
    return all;
  }());
  return helpers;
}

Definitions::Definitions()
    : families{{"Unary", {{}, {kUnaryElementwise}}},
               {"Binary", {{}, {kBinaryElementwise}}},
               {"Reduction", {{}, {kReduction}}},
               {"Reshaping", {{}, {kReshaping}}}} {
  built_in.helpers.reserve(BuiltInHelpers().size());
  for (const Helper& helper : BuiltInHelpers()) built_in.helpers[helper.name] = &helper;
}

Op Definitions::OpNamed(absl::string_view name) const {
  for (const Names* names : {&users, &built_in}) {
    if (const auto found = names->ops.find(name); found != names->ops.end())
      return found->second->op();
  }
  return Op::Named(name);
}

}  // namespace graphrw
