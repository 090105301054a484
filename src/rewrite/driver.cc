#include "rewrite/driver.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_join.h"
#include "ir/verifier.h"
#include "support/names.h"
#include "support/status.h"

namespace graphrw {
namespace {

// How much more effort rules get once theirs has run out, to see which of them are in the cycle.
constexpr int64_t kEffortToWatch = 2000;

// Use counts do not show that a TensorFlow 1 loop is dead, since its nodes use each other.
void EraseDeadCycles(Graph& graph, absl::FunctionRef<bool(const Node&)> stays) {
  std::vector<bool> is_live(graph.id_bound());
  std::vector<Node*> pending;
  auto reach = [&](Node* node) {
    if (!is_live[node->id()]) pending.push_back(node);
    is_live[node->id()] = true;
  };
  std::vector<Node*> nodes = graph.AllNodes();
  reach(graph.sink());
  for (Node* node : nodes) {
    if (stays(*node)) reach(node);
  }
  while (!pending.empty()) {
    const Node* node = pending.back();
    pending.pop_back();
    node->ForEachPredecessor(reach);
  }
  std::erase_if(nodes, [&](const Node* node) { return is_live[node->id()]; });
  graph.EraseAll(nodes);
}

}  // namespace

Driver::Driver(Session& session, std::vector<const Rule*> rules, const DriverOptions& options)
    : session_(session),
      rules_(std::move(rules)),
      options_(options),
      matcher_(session.module, Matcher::kToRewrite),
      random_(options.shuffle_seed.value_or(1)) {}

const std::vector<Driver::Candidate>& Driver::CandidatesFor(Op op) {
  if (op.index() >= candidates_.size()) candidates_.resize(op.index() + 1);
  std::optional<std::vector<Candidate>>& candidates = candidates_[op.index()];
  if (candidates) return *candidates;
  candidates.emplace();
  const bool names_function =
      !op.is_registered() && session_.module.FindFunction(op.name()) != nullptr;
  const Op root = names_function ? Op::Named("PartitionedCall") : op;
  for (const Rule* rule : rules_) {
    if (rule->body == nullptr) {
      if (rule->roots.empty() || absl::c_linear_search(rule->roots, root))
        candidates->push_back({rule});
      continue;
    }
    for (const Clause& clause : rule->body->clauses) {
      if (clause.roots.Contains(op)) candidates->push_back({rule, &clause});
    }
  }
  return *candidates;
}

absl::Status Driver::Run(Function* function, bool is_simplified) {
  Rewriter rewriter(session_, function);
  Graph& graph = rewriter.graph();
  auto is_lowered = [&](const Node* node) {
    return absl::c_any_of(CandidatesFor(node->op()),
                          [](const Candidate& c) { return c.rule->stage == Rule::kLower; });
  };
  // A target that refuses nodes lets any rule grow the file to be rid of them.
  const bool starts_at_lowerings = is_simplified && session_.target.keeps_unsupported;
  if (starts_at_lowerings && absl::c_none_of(graph.AllNodes(), is_lowered)) return absl::OkStatus();

  for (bool is_first = true; session_.rewrites_left > 0; is_first = false) {
    const int64_t before = session_.rewrites_left;
    std::vector<Node*> nodes = graph.SortedNodes();
    bool has_loop = false;
    for (Node* node : nodes) {
      has_loop |= node->closes_loop();
      if (is_first) rewriter.guards_.Update(*node);
    }
    nodes.push_back(graph.sink());
    if (is_first && starts_at_lowerings)
      std::erase_if(nodes, [&](const Node* node) { return !is_lowered(node); });
    if (options_.shuffle_seed) absl::c_shuffle(nodes, random_);
    const size_t node_count = graph.node_count();
    RETURN_IF_ERROR(Sweep(nodes, rewriter));
    if (has_loop)
      EraseDeadCycles(graph, [&](const Node& node) { return rewriter.StaysUnused(node); });
    if (session_.rewrites_left == before && graph.node_count() == node_count) break;
  }
  return absl::OkStatus();
}

absl::Status Driver::Sweep(absl::Span<Node* const> nodes, Rewriter& rewriter) {
  rewriter.worklist_.StartSweep(nodes);
  while (Node* node = rewriter.worklist_.Pop()) {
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
  if (session_.rewrites_left <= 0) return nullptr;

  Observer* observer = session_.observer;
  const std::vector<Candidate>& candidates = CandidatesFor(node.op());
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
    const Outcome outcome = candidate.rule->apply(node, rewriter);
    if (outcome.applied()) {
      rewriter.KeepBuilt();
    } else {
      rewriter.Discard();
      if (miss != nullptr) *miss = {0, std::string(outcome.reason())};
    }
    return outcome.applied();
  }
  const Clause& clause = *candidate.clause;
  auto rewrite = [&] {
    if (!matcher_.Holds(clause.steps, &rewriter)) return false;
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
  for (const Rule* candidate : rules_) {
    if (last_rules_.contains(candidate))
      names.push_back(absl::StrCat(candidate->name, " (", candidate->location, ")"));
  }
  return Invalid("the rules do not come to an end; these keep firing: ",
                 absl::StrJoin(names, ", "));
}

}  // namespace graphrw
