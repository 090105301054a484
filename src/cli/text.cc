#include "cli/text.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "cli/terminal.h"
#include "support/units.h"

namespace graphrw::cli {
namespace {

using Row = std::vector<std::string>;

constexpr size_t kShortList = 12;
constexpr size_t kLongList = 40;

// A heading, and a row for each of the first `most` items. Nothing where there are none.
template <typename Item, typename ToRow>
void PrintSection(absl::string_view heading, const std::vector<Item>& items, size_t most,
                  absl::string_view alignment, ToRow to_row) {
  if (items.empty()) return;
  PrintHeading(heading);
  Table table(alignment);
  for (const Item& item : absl::MakeSpan(items).subspan(0, most)) table.Add(to_row(item));
  table.Print();
  if (items.size() > most) {
    PrintLine(absl::StrCat("  and ", Grouped(items.size() - most), " more; --all shows them"));
  }
}

size_t Limit(size_t most, bool shows_all) { return shows_all ? SIZE_MAX : most; }

Row TallyRow(const Tally& tally) { return {Grouped(tally.count), tally.name}; }

Row TensorRow(const TensorInfo& tensor) {
  return {tensor.name, ToString(tensor.dtype, tensor.shape)};
}

std::string Typed(const TensorInfo& tensor) { return absl::StrJoin(TensorRow(tensor), " "); }

std::string Where(const Place& place) {
  return place.function.empty() ? place.node : absl::StrCat(place.node, " in ", place.function);
}

std::string NameList(const std::vector<std::string>& names, size_t most) {
  const std::string list = absl::StrJoin(absl::MakeSpan(names).subspan(0, most), ", ");
  if (names.size() <= most) return names.empty() ? "none" : list;
  return absl::StrCat(list, " and ", Grouped(names.size() - most), " more");
}

void PrintSignature(const Inspection::Signature& signature) {
  PrintHeading("Signature " + signature.name);
  Table table("lll");
  for (const TensorInfo& input : signature.inputs) {
    table.Add({"in", input.name, ToString(input.dtype, input.shape)});
  }
  for (const TensorInfo& output : signature.outputs) {
    table.Add({"out", output.name, ToString(output.dtype, output.shape)});
  }
  table.Print();
}

void PrintNarrowing(const Narrowing& narrowing, size_t most) {
  if (narrowing.narrowed_count == 0) PrintHeading("Nothing could be given another precision");
  const std::string samples =
      Counted(narrowing.sample_count, narrowing.has_seeded_samples ? "seeded input" : "sample");
  PrintSection(absl::StrCat("Error on ", samples,
                            narrowing.has_seeded_samples ? "; give real ones with --samples" : ""),
               narrowing.errors, most, "ll", [](const Narrowing::Error& error) -> Row {
                 return {absl::StrFormat("%.2g", error.error), error.output};
               });
  PrintSection("Multiply-adds by type", narrowing.work, most, "rl",
               [](const Narrowing::Share& part) -> Row {
                 return {absl::StrFormat("%.1f%%", 100 * part.share), DTypeName(part.dtype)};
               });
  PrintSection("Kept wider", narrowing.kept, most, "ll",
               [](const Narrowing::KeptLayer& layer) -> Row {
                 return {layer.node, layer.reason};
               });
}

void PrintFit(const TargetFit& fit, bool shows_all) {
  auto problem_row = [](const TargetFit::Problem& problem) -> Row {
    return {Where(problem.place), problem.op,
            problem.reason + (problem.is_lowered ? " (the target lowers this form)" : "")};
  };
  auto cost_row = [&](const TargetFit::Part& part) -> Row {
    return {absl::StrFormat("%.1f%%", 100 * part.cost / fit.cost), Scaled(part.cost, ""),
            part.name};
  };
  const size_t most = Limit(kShortList, shows_all);
  if (fit.unsupported.empty()) PrintHeading("Every node runs on " + fit.target);
  PrintSection(absl::StrCat("Without optimizing, ", Counted(fit.unsupported.size(), "node"),
                            " will not run on ", fit.target),
               fit.unsupported, most, "lll", problem_row);
  if (!fit.unsupported.empty()) {
    PrintLine("  `graphrw optimize` with this target removes or lowers those that it can.");
  }
  PrintSection("Operands that must be constant on " + fit.target, fit.variable_operands, most,
               "lll", problem_row);
  PrintSection(absl::StrCat("Estimated cost by op, of ", Scaled(fit.cost, ""), " multiply-adds"),
               fit.cost_by_op, most, "rrl", cost_row);
  PrintSection("Estimated cost by scope", fit.cost_by_scope, most, "rrl", cost_row);
}

}  // namespace

void PrintText(const Report& report, const Files& files, bool shows_all) {
  const size_t most = Limit(kShortList, shows_all);
  PrintLine(absl::StrCat(files.input, " -> ", files.output, " for ", report.target),
            Style::kHeading);
  PrintLine("  inputs   " + NameList(report.inputs, most));
  PrintLine("  outputs  " + NameList(report.outputs, most));
  PrintLine("");
  Table totals("lrr");
  totals.Add({"", "before", "after"});
  totals.Add({"ops", Grouped(report.before.ops), Grouped(report.after.ops)});
  totals.Add({"nodes", Grouped(report.before.nodes), Grouped(report.after.nodes)});
  if (report.before.functions + report.after.functions > 0) {
    totals.Add({"functions", Grouped(report.before.functions), Grouped(report.after.functions)});
  }
  totals.Add({"size", Scaled(files.input_bytes, "B"), Scaled(files.output_bytes, "B")});
  totals.Print();
  if (report.firings.empty()) PrintHeading("No rule fired");
  PrintSection("Rules that fired", report.firings, most, "rl", TallyRow);
  if (report.narrowing) PrintNarrowing(*report.narrowing, most);
  if (!report.verification) return;
  PrintLine(report.narrowing ? "\nBefore the precision is changed:" : "");
  PrintText(*report.verification, shows_all);
}

void PrintText(const Inspection& inspection, bool shows_all) {
  const Census& census = inspection.census;
  const size_t most = Limit(kLongList, shows_all);
  PrintLine(absl::StrCat(inspection.format, ", ", Scaled(inspection.file_bytes, "B"),
                         ", GraphDef version ", inspection.producer),
            Style::kHeading);
  Table totals("lrl");
  totals.Add({"nodes", Grouped(census.nodes),
              inspection.unneeded_nodes == 0
                  ? ""
                  : "the outputs do not need " + Grouped(inspection.unneeded_nodes)});
  totals.Add({"ops", Grouped(census.ops), "without Const, Placeholder and NoOp"});
  totals.Add({"functions", Grouped(census.functions)});
  totals.Add({"parameters", Grouped(census.parameters),
              "all constants take " + Scaled(census.constant_bytes, "B")});
  totals.Add({"FLOPs", Scaled(inspection.flops, ""),
              "in convolutions and matrix products; an unknown dimension counts as 1"});
  totals.Print();

  if (inspection.signatures.empty()) {
    PrintSection("Inputs", inspection.inputs, most, "ll", TensorRow);
    PrintSection("Outputs", inspection.outputs, most, "ll", TensorRow);
  }
  for (const Inspection::Signature& signature : inspection.signatures) PrintSignature(signature);
  PrintSection("Nodes by op", census.nodes_by_op, most, "rl", TallyRow);
  PrintSection("Largest weights", inspection.largest_weights, most, "rll",
               [](const Inspection::Weight& weight) -> Row {
                 return {Scaled(weight.bytes, "B"),
                         ToString(weight.tensor.dtype, weight.tensor.shape), weight.tensor.name};
               });
  PrintSection("Looks left over from training", inspection.training_leftovers, most, "rll",
               [](const Inspection::Leftover& leftover) -> Row {
                 return {Grouped(leftover.count), leftover.what, "such as " + leftover.example};
               });
  if (inspection.target) PrintFit(*inspection.target, shows_all);
}

void PrintText(const std::vector<Match>& matches, bool /*shows_all*/) {
  for (const Match& match : matches) {
    PrintLine(absl::StrCat(Where(match.root), " (", match.op, ")"), Style::kHeading);
    for (const auto& [name, tensors] : match.bindings) {
      auto append = [](std::string* out, const TensorInfo& tensor) { *out += Typed(tensor); };
      PrintLine(absl::StrCat("  ", name, " = ", absl::StrJoin(tensors, ", ", append)));
    }
  }
  PrintLine(absl::StrCat(Grouped(matches.size()), matches.size() == 1 ? " match" : " matches"));
}

void PrintText(const Explanation& explanation, bool shows_all) {
  const size_t most = Limit(kLongList, shows_all);
  PrintLine(absl::StrCat(Counted(explanation.firings.size(), "firing"), ", ",
                         Grouped(explanation.misses.size()),
                         explanation.misses.size() == 1 ? " near miss" : " near misses"));
  PrintSection("Fired", explanation.firings, most, "lll",
               [](const Explanation::Firing& firing) -> Row {
                 return {firing.rule, "at " + Where(firing.root),
                         firing.matched.empty() ? "" : "with " + NameList(firing.matched, 3)};
               });
  PrintSection("Did not fire", explanation.misses, most, "lll",
               [](const Explanation::Miss& miss) -> Row {
                 const bool was_taken = !miss.later_rule.empty();
                 return {miss.rule, "at " + Where(miss.root),
                         miss.reason + (was_taken ? " (then " + miss.later_rule + " fired)" : "")};
               });
}

void PrintText(const Scrambling& summary, bool /*shows_all*/) {
  PrintLine(absl::StrFormat("Replaced %s (%s), and kept %s (%s).",
                            Counted(summary.replaced_tensors, "constant"),
                            Scaled(summary.replaced_bytes, "B"), Grouped(summary.kept_tensors),
                            Scaled(summary.kept_bytes, "B")),
            Style::kHeading);
  Write(kScrambleKeeps);
}

void PrintText(const Comparison& comparison, bool shows_all) {
  PrintLine(comparison.same()             ? "The outputs agree"
            : comparison.problems.empty() ? "The outputs differ"
                                          : "The models differ",
            comparison.same() ? Style::kGood : Style::kBad);
  Table table("lll");
  for (const auto& [name, difference] : comparison.outputs) {
    table.Add({name, absl::StrFormat("largest error %.2g", difference.error), difference.problem});
  }
  table.Print();
  for (const std::string& run : comparison.runs)
    PrintLine("  on " + (run.empty() ? "no inputs" : run));
  for (const std::string& problem : comparison.problems) PrintLine("  " + problem, Style::kBad);
  const size_t most = Limit(kShortList, shows_all);
  if (!comparison.state.empty())
    PrintLine("  also compared after each call: " + NameList(comparison.state, most));
  PrintSection("Not run: what goes into these was compared, and what comes out was seeded",
               comparison.cuts, most, "ll", [](const Comparison::Cut& cut) -> Row {
                 return {cut.op, cut.node};
               });
}

}  // namespace graphrw::cli
