// The nested Python values by which a SavedModel describes arguments and results.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "formats/model_file.h"
#include "graphrw/saved_model.pb.h"

namespace graphrw {

graph::Shape ShapeMessage(const Shape& shape);

// The tensors in `value`, in the order in which a function takes or returns them. It leaves out the
// parts of composite tensors.
std::vector<saved::PythonValue::TensorSpec*> TensorSpecsIn(saved::PythonValue& value);

saved::PythonValue TensorValue(const Signature::Binding& binding);
// A dict that holds a tensor under the key of each binding.
saved::PythonValue TensorDict(absl::Span<const Signature::Binding> bindings);
// The arguments of a call that passes only these keywords.
saved::PythonValue KeywordArguments(absl::Span<const Signature::Binding> bindings);
// The parameters of a Python function that has none.
saved::Object::Arguments NoParameters();

// Was the function traced with `training=True`?
bool IsTracedForTraining(const saved::Object::Arguments& parameters, const saved::Trace& trace);

}  // namespace graphrw
