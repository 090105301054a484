#include "cli/json.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "cli/terminal.h"

namespace graphrw::cli {
namespace {

using Json = nlohmann::json;

// Names may hold any bytes, and none of them should reach a terminal raw.
void Print(const Json& json) {
  Write(json.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace));
  Write("\n");
}

template <typename Items, typename Convert>
Json List(const Items& items, Convert convert) {
  Json list = Json::array();
  for (const auto& item : items) list.push_back(convert(item));
  return list;
}

Json OrNull(const std::string& text) { return text.empty() ? Json() : Json(text); }

// JSON has no numbers for NaN and infinity.
Json OfReal(double value) { return std::isfinite(value) ? Json(value) : Json(absl::StrCat(value)); }

Json OfElements(const Tensor& tensor) {
  const DType dtype = tensor.dtype();
  if (!IsReal(dtype) && dtype != DType::kBool && dtype != DType::kString) return {};
  Json values = Json::array();
  for (int64_t i = 0; i < tensor.size(); ++i) {
    values.push_back(dtype == DType::kString ? Json(tensor.string_at(i))
                     : dtype == DType::kBool ? Json(tensor.IntAt(i) != 0)
                     : IsFloating(dtype)     ? OfReal(tensor.RealAt(i))
                     : dtype == DType::kU64  ? Json(static_cast<uint64_t>(tensor.IntAt(i)))
                                             : Json(tensor.IntAt(i)));
  }
  return values;
}

Json OfDim(const Dim& dim) {
  if (dim.is_static()) return dim.factor();
  return dim.is_known() ? Json(dim.ToString()) : Json();
}

Json OfTensor(const TensorInfo& tensor) {
  return {{"name", tensor.name},
          {"dtype", tensor.dtype == DType::kUnknown ? Json() : Json(DTypeName(tensor.dtype))},
          {"shape", tensor.shape.has_rank() ? List(tensor.shape.dims(), OfDim) : Json()}};
}

// `fields`, and those that say where.
Json At(const Place& place, Json fields) {
  fields["function"] = OrNull(place.function);
  fields["node"] = place.node;
  return fields;
}

Json OfTallies(const std::vector<Tally>& tallies) {
  Json counts = Json::object();
  for (const Tally& tally : tallies) counts[tally.name] = tally.count;
  return counts;
}

Json OfCensus(const Census& census) {
  return {{"nodes", census.nodes},
          {"ops", census.ops},
          {"functions", census.functions},
          {"parameters", census.parameters},
          {"constant_bytes", census.constant_bytes},
          {"nodes_by_op", OfTallies(census.nodes_by_op)}};
}

Json OfComparison(const Comparison& comparison) {
  auto of_output = [](const Comparison::Output& output) -> Json {
    return {{"name", output.name},
            {"error", OfReal(output.difference.error)},
            {"problem", OrNull(output.difference.problem)}};
  };
  return {{"same", comparison.same()},
          {"outputs", List(comparison.outputs, of_output)},
          {"runs", comparison.runs},
          {"problems", comparison.problems},
          {"state", comparison.state},
          {"cuts", List(comparison.cuts, [](const Comparison::Cut& cut) -> Json {
             return {{"node", cut.node}, {"op", cut.op}};
           })}};
}

Json OfNarrowing(const Narrowing& narrowing) {
  Json json = {{"samples", narrowing.sample_count},
               {"seeded", narrowing.has_seeded_samples},
               {"narrowed", narrowing.narrowed_count},
               {"errors", Json::object()},
               {"work", Json::object()}};
  for (const auto& [output, error] : narrowing.errors) json["errors"][output] = OfReal(error);
  for (const auto& [dtype, share] : narrowing.work) json["work"][DTypeName(dtype)] = share;
  json["kept"] = List(narrowing.kept, [](const Narrowing::KeptLayer& layer) -> Json {
    return {{"node", layer.node}, {"reason", layer.reason}};
  });
  return json;
}

Json OfFit(const TargetFit& fit) {
  auto of_problem = [](const TargetFit::Problem& problem) {
    return At(problem.place,
              {{"op", problem.op}, {"reason", problem.reason}, {"lowered", problem.is_lowered}});
  };
  auto of_part = [](const TargetFit::Part& part) -> Json {
    return {{"name", part.name}, {"cost", part.cost}};
  };
  return {{"name", fit.target},
          {"unsupported", List(fit.unsupported, of_problem)},
          {"variable_operands", List(fit.variable_operands, of_problem)},
          {"cost", fit.cost},
          {"cost_by_op", List(fit.cost_by_op, of_part)},
          {"cost_by_scope", List(fit.cost_by_scope, of_part)}};
}

}  // namespace

void PrintJson(const Report& report, const Files& files) {
  Json json = {{"target", report.target},         {"inputs", report.inputs},
               {"outputs", report.outputs},       {"before", OfCensus(report.before)},
               {"after", OfCensus(report.after)}, {"firings", OfTallies(report.firings)}};
  json["verification"] = report.verification ? OfComparison(*report.verification) : Json();
  json["precision"] = report.narrowing ? OfNarrowing(*report.narrowing) : Json();
  json["before"]["file_bytes"] = files.input_bytes;
  json["after"]["file_bytes"] = files.output_bytes;
  Print(json);
}

void PrintJson(const Inspection& inspection) {
  auto of_signature = [](const Inspection::Signature& signature) -> Json {
    return {{"name", signature.name},
            {"inputs", List(signature.inputs, OfTensor)},
            {"outputs", List(signature.outputs, OfTensor)}};
  };
  auto of_weight = [](const Inspection::Weight& weight) {
    Json json = OfTensor(weight.tensor);
    json["bytes"] = weight.bytes;
    return json;
  };
  auto of_leftover = [](const Inspection::Leftover& leftover) -> Json {
    return {{"what", leftover.what}, {"count", leftover.count}, {"example", leftover.example}};
  };
  Json json = {{"format", inspection.format},
               {"file_bytes", inspection.file_bytes},
               {"producer", inspection.producer},
               {"inputs", List(inspection.inputs, OfTensor)},
               {"outputs", List(inspection.outputs, OfTensor)},
               {"signatures", List(inspection.signatures, of_signature)},
               {"unneeded_nodes", inspection.unneeded_nodes},
               {"flops", inspection.flops},
               {"largest_weights", List(inspection.largest_weights, of_weight)},
               {"training_leftovers", List(inspection.training_leftovers, of_leftover)},
               {"target", inspection.target ? OfFit(*inspection.target) : Json()}};
  json.update(OfCensus(inspection.census));
  Print(json);
}

void PrintJson(const std::vector<Match>& matches) {
  auto of_match = [](const Match& match) {
    Json bindings = Json::object();
    for (const auto& [name, tensors] : match.bindings) bindings[name] = List(tensors, OfTensor);
    return At(match.root, {{"op", match.op}, {"bindings", std::move(bindings)}});
  };
  Print({{"matches", List(matches, of_match)}});
}

void PrintJson(const Explanation& explanation) {
  auto of_firing = [](const Explanation::Firing& firing) {
    return At(firing.root, {{"rule", firing.rule}, {"matched", firing.matched}});
  };
  auto of_miss = [](const Explanation::Miss& miss) {
    return At(
        miss.root,
        {{"rule", miss.rule}, {"reason", miss.reason}, {"later_rule", OrNull(miss.later_rule)}});
  };
  Print({{"firings", List(explanation.firings, of_firing)},
         {"misses", List(explanation.misses, of_miss)}});
}

void PrintJson(const Scrambling& summary) {
  Print({{"replaced_tensors", summary.replaced_tensors},
         {"replaced_bytes", summary.replaced_bytes},
         {"kept_tensors", summary.kept_tensors},
         {"kept_bytes", summary.kept_bytes}});
}

void PrintJson(const Comparison& comparison) { Print(OfComparison(comparison)); }

void PrintJson(const std::vector<Array>& arrays) {
  auto of_array = [](const Array& array) {
    Json json = OfTensor({array.name, array.value.dtype(), Shape::Of(array.value.shape())});
    json["file"] = OrNull(array.path);
    json["values"] = array.path.empty() ? OfElements(array.value) : Json();
    return json;
  };
  Print({{"outputs", List(arrays, of_array)}});
}

void PrintJson(const Rules& rules) {
  auto of_example = [](const Example& example) -> Json {
    return {{"text", example.text}, {"fires", example.fires}};
  };
  auto of_rule = [&](const Rule& rule) -> Json {
    return {{"name", rule.name},
            {"law", rule.law},
            {"location", rule.location},
            {"examples", List(rule.examples, of_example)},
            {"enabled", rules.IsEnabled(rule)}};
  };
  Print({{"target", std::string(rules.target_name())}, {"rules", List(rules.all(), of_rule)}});
}

void PrintJson(const std::vector<CheckedRule>& checked) {
  auto of_rule = [](const CheckedRule& one) -> Json {
    return {{"name", one.rule->name},
            {"location", one.rule->location},
            {"passed", one.check.passed()},
            {"graphs", one.check.graphs},
            {"firings", one.check.firings},
            {"compared", one.check.compared},
            {"problem", OrNull(one.check.problem)},
            {"counterexample", OrNull(one.check.counterexample)}};
  };
  Print({{"rules", List(checked, of_rule)}});
}

}  // namespace graphrw::cli
