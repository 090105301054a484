// Optimizes a model from file to file, and prints the report.
#include <iostream>

#include "graphrw/graphrw.h"

namespace {

int Fail(const absl::Status& status) {
  std::cerr << status.message() << "\n";
  return 1;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return Fail(absl::InvalidArgumentError("usage: optimize_file IN OUT"));

  absl::StatusOr<graphrw::Model> model = graphrw::Model::Load(argv[1]);
  if (!model.ok()) return Fail(model.status());
  const absl::StatusOr<graphrw::Rules> rules = graphrw::Rules::Load({.target = "tensorflow"});
  if (!rules.ok()) return Fail(rules.status());
  const absl::StatusOr<graphrw::Report> report = graphrw::Optimize(*model, *rules);
  if (!report.ok()) return Fail(report.status());
  const absl::StatusOr<int64_t> bytes = model->Save(argv[2]);
  if (!bytes.ok()) return Fail(bytes.status());

  for (const auto& [rule, count] : report->firings) std::cout << count << " " << rule << "\n";
  std::cout << report->before.ops << " ops became " << report->after.ops << "\n";
}
