// The ops on values that are not tensors: lists, variables and tables.
#pragma once

#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "eval/datum.h"
#include "ir/node.h"
#include "ops/compute.h"
#include "support/status.h"

namespace graphrw::eval {

// What lasts from one run of a model to the next.
struct State {
  std::map<std::string, VariableHandle> variables;
  std::map<std::string, TableHandle> tables;
  // The only files that a model may read, by the name that it is given for each.
  std::map<std::string, absl::string_view> files;
};

// One op, whose operands have been checked against its Handler's `kinds`.
struct Call {
  const Tensor& tensor(int index) const { return std::get<Tensor>(operands[index]); }
  const TensorList& list() const { return *std::get<ListHandle>(operands[0]); }
  Variable& variable() const { return *std::get<VariableHandle>(operands[0]); }
  Table& table() const { return *std::get<TableHandle>(operands[0]); }

  // The list, to change. It is copied only if another value shares it.
  ListHandle TakeList() const;
  // An integer scalar from 0 to below `end`.
  absl::StatusOr<int64_t> Index(int index, int64_t end) const;
  // A scalar stands for an unknown rank.
  Shape ElementShape(int index) const;

  absl::StatusOr<Tensors> Run(absl::string_view op, absl::Span<const Tensor> tensors,
                              const Attrs& attrs = {}) const {
    return Compute(Op::Named(op), attrs, tensors, limits);
  }

  const Node& node;
  Data& operands;
  const ComputeOptions& limits;
  State& state;
};

struct Handler {
  absl::string_view op;
  // For each operand: a tensor, a list, a variable or a hash table.
  absl::string_view kinds;
  absl::StatusOr<Data> (*run)(const Call&);
};

absl::Span<const Handler> ListHandlers();
absl::Span<const Handler> VariableHandlers();
absl::Span<const Handler> TableHandlers();

// The keys of a table and their values, in an order that depends only on the keys.
std::pair<Tensor, Tensor> ContentsOf(const Table& table);

// The name under which a node that makes a variable or a table shares it.
std::string SharedName(const Node& node);

// It fails with kUnimplemented where the node is no such op. It may take a list out of the
// operands.
absl::StatusOr<Data> RunHandler(const Call& call);

}  // namespace graphrw::eval
