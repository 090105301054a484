#include "verify/bisection.h"

#include <limits>

#include "pipeline/pipeline.h"
#include "support/status.h"

namespace graphrw {
namespace {

class LastRewrite : public Observer {
 public:
  void OnRewrite(const RewriteEvent& event) override {
    rewrite = {rewrite.number + 1, std::string(event.rule), std::string(event.root.name())};
  }

  FaultyRewrite rewrite;
};

}  // namespace

absl::StatusOr<FaultyRewrite> FindFaultyRewrite(
    absl::FunctionRef<absl::StatusOr<std::unique_ptr<Module>>()> load, const RuleSet& rules,
    const CompareOptions& options, const std::string& initializer) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Module> original, load());
  FaultyRewrite suspect;
  // Where the modules differ after `count` rewrites, the last of those becomes the suspect.
  auto differs_after = [&](int64_t count) -> absl::StatusOr<bool> {
    ASSIGN_OR_RETURN(const std::unique_ptr<Module> module, load());
    LastRewrite last;
    RETURN_IF_ERROR(Optimize(*module, rules,
                             {.observer = &last, .max_rewrites = count, .initializer = initializer})
                        .status());
    ASSIGN_OR_RETURN(const Comparison comparison, CompareModules(*original, *module, options));
    if (!comparison.same()) suspect = last.rewrite;
    return !comparison.same();
  };
  ASSIGN_OR_RETURN(const bool ever_differs, differs_after(std::numeric_limits<int64_t>::max()));
  if (!ever_differs || suspect.number == 0) return Invalid("no rewrite changes the result");
  for (int64_t agrees = 0, differs = suspect.number; differs - agrees > 1;) {
    const int64_t middle = agrees + (differs - agrees) / 2;
    ASSIGN_OR_RETURN(const bool is_wrong, differs_after(middle));
    (is_wrong ? differs : agrees) = middle;
  }
  return suspect;
}

}  // namespace graphrw
