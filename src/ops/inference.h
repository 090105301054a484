// Symbolic shape inference.
#pragma once

#include <optional>

#include "ir/graph.h"
#include "ir/module.h"

namespace graphrw {

// Sets the shapes and contents of the outputs of `node` from those of its operands. What it sets
// holds whenever the node runs without an error. It keeps what was known before and is not found
// again, and gives each dimension that stays unknown a symbol of its own, once; so a second call
// changes nothing. Returns whether anything changed.
//
// It does not look into functions: passes/ carries shapes through calls, loops and branches.
bool InferShapes(Graph& graph, Node& node);

// The same for every node, in order.
void InferShapes(Graph& graph);

// The elements of a small integer tensor, constant or computed from shapes; some may be unknown.
// Nothing where not even their number is known.
std::optional<Dims> ContentsOf(const Value& value);

// The shape to which `a` and `b` broadcast, wherever they do.
Shape BroadcastShapes(const Shape& a, const Shape& b);
// Does broadcasting with `a` provably leave `b` as it is?
bool BroadcastsInto(const Shape& a, const Shape& b);

// The elements that a slice takes, along each axis of its input. A size of -1 is the whole of an
// axis whose length is not static.
struct SliceBox {
  Ints begin;
  Ints size;
};
// Of a Slice, or a StridedSlice with steps of 1, where that is known.
std::optional<SliceBox> BoxOf(const Node& node);

}  // namespace graphrw
