// Builds y = Relu(MatMul(x, w) * 2) in code, optimizes it, and walks what is left.
#include <iostream>
#include <memory>

#include "graphrw/graphrw.h"

using graphrw::Op;
using graphrw::Tensor;
using graphrw::Value;

int main() {
  auto module = std::make_unique<graphrw::Module>();
  graphrw::Graph& graph = module->graph;
  // `value()` throws on an error, which will do for an example.
  auto add = [&](const char* name, const char* op, absl::Span<Value* const> operands,
                 const graphrw::Attrs& attrs = {}) {
    graphrw::Node* node = graph.Add(Op::Named(op), operands, attrs).value();
    graph.SetName(node, name);
    return node->output();
  };
  Value* x = add("x", "Placeholder", {},
                 {{"dtype", graphrw::DType::kF32}, {"shape", graphrw::Shape::Of({-1, 2})}});
  Value* w = graph.AddConstant(Tensor::Of<float>({2, 2}, {1, 2, 3, 4}));
  Value* product = add("product", "MatMul", {x, w});
  add("y", "Relu", {add("scaled", "Mul", {product, graph.AddConstant(Tensor::Scalar(2.0F))})});

  graphrw::Model model = graphrw::Model::FromModule(std::move(module)).value();
  graphrw::Optimize(model, graphrw::Rules::Load().value()).value();

  for (const graphrw::Node* node : model.module().graph.SortedNodes()) {
    std::cout << node->op().name() << " " << node->output()->shape().ToString();
    if (const Tensor* constant = node->output()->constant()) {
      for (float element : constant->values<float>()) std::cout << " " << element;
    }
    std::cout << "\n";
  }
}
