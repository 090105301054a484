#include "rewrite/helpers.h"

#include <iterator>

#include "absl/algorithm/container.h"
#include "rewrite/helpers/families.h"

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

}  // namespace graphrw
