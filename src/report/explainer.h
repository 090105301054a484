// Answers a Question by watching an optimization.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "engine/observer.h"
#include "graphrw/optimize.h"
#include "report/labels.h"

namespace graphrw {

class Explainer : public Observer {
 public:
  // `question.node` is the exact name of a node, or empty.
  Explainer(const Module& module, Question question)
      : question_(std::move(question)), functions_(module) {}

  void OnRewrite(const RewriteEvent& event) override;
  bool WantsMiss(absl::string_view rule, const Node& root) override;
  void OnMiss(absl::string_view rule, const Node& root, int progress,
              const std::string& reason) override;

  Explanation Finish() &&;

 private:
  struct Attempt {
    Explanation::Miss miss;
    int progress = 0;
  };

  bool IsAbout(absl::string_view rule) const;
  bool IsAbout(const Node& node) const;

  Question question_;
  FunctionNames functions_;
  std::vector<Explanation::Firing> firings_;
  std::vector<Attempt> attempts_;
  // Indices into `attempts_`, by function and node. A node keeps one attempt for each rule.
  absl::flat_hash_map<std::pair<std::string, std::string>, std::vector<size_t>> attempts_at_;
};

}  // namespace graphrw
