// Random numbers that make no difference, as in dropout that keeps everything.
#include "absl/algorithm/container.h"
#include "rules/building.h"
#include "rules/built_in.h"

namespace graphrw {
namespace {

std::optional<double> SplatOf(const Value& value) {
  return value.constant() != nullptr ? value.constant()->SplatValue() : std::nullopt;
}

// Does the user give the same for every number from 0 up to, but not including, 1?
bool IsIndifferent(const Use& use) {
  const Node& user = *use.user();
  if (!user.is_pure()) return false;
  if (user.Is("Shape")) return true;
  const std::optional<double> other =
      user.operand_count() == 2 ? SplatOf(*user.operand(1 - use.index())) : std::nullopt;
  if (!other) return false;
  if (user.Is(use.index() == 0 ? "GreaterEqual" : "LessEqual")) return *other <= 0;
  if (user.Is(use.index() == 0 ? "Less" : "Greater")) return *other >= 1;
  // The numbers have no more digits than the sum does, so that never rounds up to 2.
  auto is_floor = [](const Use& next) { return next.user()->Is("Floor"); };
  return (user.Is("Add") || user.Is("AddV2")) && *other == 1 && !user.is_pinned() &&
         absl::c_all_of(user.output()->uses(), is_floor);
}

Outcome DropIdleNoise(Node& noise, Rewriter& rewriter) {
  if (!noise.is_understood() || !IsFloating(noise.output()->dtype()) || noise.is_pinned() ||
      noise.output()->use_count() == 0 || !absl::c_all_of(noise.output()->uses(), IsIndifferent)) {
    return Outcome::Declined("its numbers make a difference");
  }
  Value* zero = rewriter.BuildConstant(Tensor::Splat(noise.output()->dtype(), {}, 0));
  return rewriter.Replace({&noise}, Builder(rewriter).Op("Fill", {noise.operand(0), zero}));
}

}  // namespace

std::vector<Rule> DropoutRules() {
  const std::string noise = "u = RandomUniform(Shape(f32[?,2])) {dtype = f32}; ";
  return {{
      .name = "drop-idle-noise",
      .law = "Dropout that keeps everything gives the same mask for any uniform random numbers, "
             "and so for zeros.",
      .location = "src/rules/dropout_rules.cc",
      .roots = OpsNamed({"RandomUniform", "StatelessRandomUniform", "StatelessRandomUniformV2"}),
      .examples = {{.text = noise + "GreaterEqual(u, 0.0)", .gives = "GreaterEqual(Fill, 0)"},
                   {.text = noise + "Greater(1.0, u)", .gives = "Greater(1, Fill)"},
                   {.text = noise + "Floor(AddV2(1.0, u))", .gives = "Floor(AddV2(1, Fill))"},
                   {noise + "GreaterEqual(u, 0.1)", false},
                   {noise + "GreaterEqual(0.0, u)", false},
                   {noise + "Less(u, 0.9)", false},
                   {noise + "Floor(AddV2(0.9, u))", false},
                   {noise + "Ceil(AddV2(1.0, u))", false},
                   {noise + "Mul(Floor(AddV2(1.0, u)), u)", false}},
      .apply = DropIdleNoise,
  }};
}

}  // namespace graphrw
