// An op that a rule file or a target file declares, with what it means in terms of known ops.
#pragma once

#include <optional>

#include "ir/module.h"
#include "language/syntax.h"
#include "ops/definition.h"

namespace graphrw {

struct Definitions;
struct Scope;

// Its shape function and its kernel spell its meaning out in a scratch graph.
struct DeclaredOp : ops::OpDefinition {
  Op op() const { return Op(&entry); }

  Op::Entry entry;
  // Its variables are the operands and then the attributes. It has no pattern, and has no result if
  // the op has no meaning that graphrw could compute.
  Clause meaning;
  std::optional<Expression> result_shape;  // For an op without a meaning.
  int64_t size = 1;                        // In nodes, with the declared ops in it spelled out.
};

// Parses what follows `declare`, up to the steps and the result, and binds the op's variables.
absl::Status ParseSignature(Scope& scope, DeclaredOp& declared);
// Makes the op usable, once its meaning or its shape has been parsed.
void Define(DeclaredOp& declared);

// A file gives the nodes of a custom op no signature. This gives them their declaration, and fails
// where one does not fit it.
absl::Status RecognizeDeclaredOps(Module& module,
                                  const std::shared_ptr<const Definitions>& definitions);

}  // namespace graphrw
