#include "ops/fusion.h"

#include <array>

#include "absl/algorithm/container.h"
#include "ops/traits.h"
#include "support/names.h"

namespace graphrw::ops {
namespace {

struct Step {
  absl::string_view name;
  absl::string_view op;
  size_t arguments = 0;
};

constexpr auto kSteps = std::to_array<Step>({
    {"BiasAdd", "BiasAdd", 1},
    {"Add", "AddV2", 1},
    {"Mul", "Mul", 1},
    {"FusedBatchNorm", "FusedBatchNorm", 4},
    {"Relu", "Relu"},
    {"Relu6", "Relu6"},
    {"Elu", "Elu"},
    {"LeakyRelu", "LeakyRelu"},
    {"Tanh", "Tanh"},
    {"Sigmoid", "Sigmoid"},
    {"GeluApproximate", "Gelu"},
    {"GeluExact", "Gelu"},
    {"_FusedHardSwish", "HardSwish"},
    {"_MklSwish", "Swish"},
});

}  // namespace

absl::StatusOr<Tensor> ApplyFusedOps(const KernelContext& c, Tensor value, int first_argument) {
  absl::Span<const Tensor> arguments = c.operands().subspan(first_argument);
  const bool channels_first = IsChannelsFirst(c.attr("data_format"));
  for (const AttrValue& listed : c.attr("fused_ops").as_list()) {
    const absl::string_view name = listed.as_string();
    const auto* step =
        absl::c_find_if(kSteps, [&](const Step& known) { return known.name == name; });
    if (step == kSteps.end()) return Unsupported("there is no kernel for a fused ", Quoted(name));
    if (arguments.size() < step->arguments) return Invalid("it has too few arguments");
    // Only the batched product broadcasts; the other kernels give wrong values.
    if (name == "Add" && c.op().name() != "_MklFusedBatchMatMulV2" &&
        arguments[0].shape() != value.shape()) {
      return Invalid("its addend does not have the shape of its result");
    }
    absl::InlinedVector<Tensor, 5> operands = {std::move(value)};
    operands.insert(operands.end(), arguments.begin(), arguments.begin() + step->arguments);
    arguments.remove_prefix(step->arguments);
    const Attrs attrs = {{"data_format", channels_first ? "NCHW" : "NHWC"},
                         {"epsilon", c.attr("epsilon")},
                         {"is_training", false},
                         {"alpha", c.attr("leakyrelu_alpha")},
                         {"approximate", name == "GeluApproximate"}};
    ASSIGN_OR_RETURN(value, c.Call(step->op, operands, attrs));
  }
  if (!arguments.empty()) return Invalid("it has too many arguments");
  if (value.shape() != c.extents()) return Invalid("an argument changes the shape of its result");
  return value;
}

}  // namespace graphrw::ops
