#include "engine/driver.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_join.h"
#include "ir/traversal.h"
#include "ir/verifier.h"
#include "support/activity.h"
#include "support/names.h"
#include "support/status.h"

namespace graphrw {
namespace {

// How much more effort rules get once theirs has run out, to see which of them are in the cycle.
constexpr int64_t kEffortToWatch = 2000;

// Use counts do not show that a TensorFlow 1 loop is dead, since its nodes use each other.
void EraseDeadCycles(Graph& graph, absl::FunctionRef<bool(const Node&)> stays) {
  std::vector<Node*> roots = {graph.sink()};
  absl::c_copy_if(graph.AllNodes(), std::back_inserter(roots),
                  [&](const Node* node) { return stays(*node); });
  KeepOnly(graph, roots);
}

}  // namespace

Driver::Driver(Session& session, std::vector<const Rule*> rules, const DriverOptions& options)
    : session_(session),
      index_(session.module, std::move(rules)),
      options_(options),
      matcher_(session.module, Matcher::kToRewrite),
      random_(options.shuffle_seed.value_or(1)) {}

absl::Status Driver::Run(Function* function, bool is_simplified) {
  Rewriter rewriter(session_, function);
  Graph& graph = rewriter.graph();
  auto may_lower = [&](const Node* node) {
    return absl::c_any_of(index_.ForNode(*node), [&](const Candidate& c) {
      // A lowering for every op concerns effects or branches.
      const bool is_for_every_op = c.clause == nullptr && c.rule->roots.empty();
      return c.rule->stage == Rule::kLower && !(is_for_every_op && rewriter.IsUnguarded(*node));
    });
  };
  // A target that refuses nodes lets any rule grow the file to be rid of them.
  const bool starts_at_lowerings = is_simplified && session_.target.keeps_unsupported;
  std::vector<Node*> nodes = graph.SortedNodes();
  bool has_loop = false;
  std::erase_if(nodes, [&](Node* node) {
    has_loop |= node->closes_loop();
    rewriter.guards_.Update(*node);
    return starts_at_lowerings && !may_lower(node);
  });
  // What later sweeps find is rare, so only the first needs its nodes in order.
  for (; !session_.is_halted(); nodes = graph.AllNodes()) {
    const int64_t before = session_.rewrite_count;
    const size_t node_count = graph.node_count();
    nodes.push_back(graph.sink());
    if (options_.shuffle_seed) absl::c_shuffle(nodes, random_);
    RETURN_IF_ERROR(Sweep(nodes, rewriter));
    if (has_loop) {
      EraseDeadCycles(graph, [&](const Node& node) { return rewriter.StaysUnused(node); });
    }
    if (session_.rewrite_count == before && graph.node_count() == node_count) break;
  }
  return absl::OkStatus();
}

absl::Status Driver::Sweep(absl::Span<Node* const> nodes, Rewriter& rewriter) {
  constexpr uint32_t kVisitsBetweenReports = 1024;
  rewriter.worklist_.StartSweep(nodes);
  for (uint32_t visits = 1; Node* node = rewriter.worklist_.Pop(); ++visits) {
    if (visits % kVisitsBetweenReports == 0) RETURN_IF_ERROR(Activity::Report());
    if (const Rule* rule = Visit(*node, rewriter)) RETURN_IF_ERROR(CheckAfter(*rule));
  }
  return absl::OkStatus();
}

const Rule* Driver::Visit(Node& node, Rewriter& rewriter) {
  if (node.is_erased()) return nullptr;
  if (rewriter.IsDead(node)) {
    rewriter.Erase(&node);
    return nullptr;
  }
  if (rewriter.worklist_.TakeStale(node)) rewriter.Refresh(node);
  if (session_.is_halted()) return nullptr;

  Observer* observer = session_.observer;
  // An observer may ask about the attempts that the index would spare.
  const absl::Span<const Candidate> candidates =
      observer != nullptr ? index_.ForOp(node.op()) : index_.ForNode(node);
  Miss miss;
  for (size_t i = 0; i < candidates.size(); ++i) {
    const Rule* rule = candidates[i].rule;
    if (rule->stage == Rule::kLower && !session_.target.simplifies_lowered &&
        rewriter.TargetSupports(node))
      continue;
    const bool explains = observer != nullptr && observer->WantsMiss(rule->name, node);
    if (Try(candidates[i], node, rewriter, explains ? &miss : nullptr)) return rule;
    if (explains && (i + 1 == candidates.size() || candidates[i + 1].rule != rule)) {
      const Miss furthest = std::exchange(miss, {});
      observer->OnMiss(rule->name, node, std::max(furthest.progress, 0), furthest.reason);
    }
  }
  return nullptr;
}

bool Driver::Try(const Candidate& candidate, Node& node, Rewriter& rewriter, Miss* miss) {
  rewriter.BeginAttempt(*candidate.rule, node);
  if (candidate.clause == nullptr) {
    const int64_t before = session_.rewrite_count;
    const Outcome outcome = candidate.rule->apply(node, rewriter);
    rewriter.Discard();
    if (miss != nullptr) *miss = {0, std::string(outcome.reason())};
    return session_.rewrite_count > before;
  }

  const Clause& clause = *candidate.clause;
  auto rewrite = [&] {
    if (!clause.result || !matcher_.Holds(clause.steps, &rewriter)) return false;
    const Term result = Evaluate(*clause.result, matcher_.environment(&rewriter));
    const std::optional<Values> values = ToReplacement(result, node, rewriter);
    if (!values) return matcher_.Fail([] { return "the result cannot be built"; });
    const Outcome outcome = rewriter.Replace(matcher_.nodes(), *values);
    return outcome.applied() || matcher_.Fail([&] { return std::string(outcome.reason()); });
  };
  return matcher_.Match(clause, node, miss, [&] {
    const bool applied = rewrite();
    if (!applied) rewriter.Discard();
    return applied;
  });
}

absl::Status Driver::CheckAfter(const Rule& rule) {
  if (options_.verify_each_rewrite) {
    RETURN_IF_ERROR(At(absl::StrCat("after rule ", Quoted(rule.name)),
                       Verify(session_.module, {.check_names = false})));
  }
  if (session_.effort_left >= 0) return absl::OkStatus();
  last_rules_.insert(&rule);
  if (session_.effort_left >= -kEffortToWatch) return absl::OkStatus();
  std::vector<std::string> names;
  for (const Rule* candidate : index_.rules()) {
    if (last_rules_.contains(candidate))
      names.push_back(absl::StrCat(candidate->name, " (", candidate->location, ")"));
  }
  return Invalid("the rules do not come to an end; these keep firing: ",
                 absl::StrJoin(names, ", "));
}

}  // namespace graphrw
