// Seeded properties: writing a module and reading it back loses nothing, in any format.
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "formats/files/rope.h"
#include "formats/model_file.h"
#include "io/npy.h"
#include "ir/text_form.h"
#include "testing/modules.h"

namespace graphrw {
namespace {

class Generator {
 public:
  explicit Generator(uint32_t seed) : random_(seed) {}

  int Below(int bound) { return static_cast<int>(random_() % bound); }

  std::string Bytes(size_t count) {
    std::string bytes(count, '\0');
    for (char& byte : bytes) byte = static_cast<char>(random_());
    return bytes;
  }

  Ints Extents() {
    Ints extents(Below(4));
    for (int64_t& extent : extents) extent = Below(12) == 0 ? 40 : Below(4);
    return extents;
  }

  // Of any type that has elements, whole or with a last element that repeats.
  Tensor AnyTensor() {
    const DType dtype{1 + Below(static_cast<int>(DType::kU64))};
    const Ints shape = Extents();
    const int size = std::max<int>(*ElementCount(shape), 1);
    const int stored = Below(2) == 0 ? size : 1 + Below(size);
    if (ElementSize(dtype) == 0) {
      std::vector<std::string> strings(stored);
      for (std::string& text : strings) text = Bytes(Below(5));
      return Tensor::Strings(shape, strings);
    }
    std::string bytes = Bytes(stored * ElementSize(dtype));
    // Protobuf's text has one spelling for every NaN, so avoid the highest exponent.
    const bool may_be_nan = dtype == DType::kF32 || dtype == DType::kF64 || IsComplex(dtype);
    for (char& byte : bytes) byte &= dtype == DType::kBool ? 1 : may_be_nan ? ~0x40 : ~0;
    return Tensor::Copy(dtype, shape, bytes);
  }

  AttrValue Item(int kind, int depth) {
    switch (kind) {
      // clang-format off
      case AttrValue::kInt: return static_cast<int64_t>(uint64_t{random_()} << Below(40)) - 5;
      case AttrValue::kFloat: return static_cast<float>(Below(2000) - 1000) / 7;
      case AttrValue::kBool: return Below(2) == 0;
      case AttrValue::kString: return Bytes(Below(200));
      case AttrValue::kType: return DType{1 + Below(23)};
      case AttrValue::kShape: return Below(3) == 0 ? Shape::OfRank(Below(3)) : Below(2) == 0 ? Shape() : Shape::Of(Extents());
      case AttrValue::kTensor: return AnyTensor();
      default: return FunctionRef{"f", depth < 2 ? AnyAttrs(depth + 1) : Attrs()};
        // clang-format on
    }
  }

  Attrs AnyAttrs(int depth = 0) {
    std::vector<Attr> attrs(Below(4));
    for (Attr& attr : attrs) {
      const int kind = AttrValue::kInt + Below(AttrValue::kFunction);
      std::vector<AttrValue> items(Below(3));
      for (AttrValue& item : items) item = Item(kind, depth);
      attr.name = absl::StrCat("a", Below(10));
      attr.value = Below(2) == 0 ? Item(kind, depth) : AttrValue::List(items);
    }
    return Attrs(attrs);
  }

  // Returns a float.
  Value* Fill(Graph& graph, Values values) {
    values.push_back(graph.AddConstant(Tensor::Scalar(1.0F)));
    for (int count = Below(12); count > 0; --count) {
      const Values operands = {values[Below(values.size())], values[Below(values.size())]};
      const int choice = Below(4);
      Node* node = choice == 0 ? graph.AddConstant(AnyTensor())->producer()
                   : choice == 1
                       ? graph.AddBare(Op::Named("Custom"), AnyAttrs(), {DType::kUnknown})
                       : graph.Add(Op::Named(choice == 2 ? "IdentityN" : "Sub"), operands).value();
      if (choice >= 2) values.push_back(node->output(Below(node->output_count())));
      if (Below(3) == 0) graph.AddControl(node, operands[0]->producer());
      if (Below(3) == 0) graph.SetDevice(node, "/device:GPU:1");
    }
    graph.AssignNames();
    return values.back();
  }

  StoredModel Model() {
    StoredModel model;
    model.module = std::make_unique<Module>();
    model.module->versions = {true, Below(3000), Below(20), {}};
    Fill(model.module->graph, {});
    for (int count = Below(3); count > 0; --count) {
      Function& function = *model.module->AddFunction(absl::StrCat("g", count));
      Value* result = Fill(function.body, {function.AddParameter("p", DType::kF32)});
      function.body.SetOperands(function.body.sink(), {result});
      if (Below(2) == 0) function.body.AddControl(function.body.sink(), result->producer());
      function.results = {{"r", DType::kF32, ""}};
      function.attrs = AnyAttrs();
      function.parameters[0].attrs = AnyAttrs();
      function.is_stateful = Below(2) == 0;
    }
    return model;
  }

 private:
  std::mt19937 random_;
};

void ExpectSameAttrs(const Graph& original, const Graph& copy) {
  for (const Node* node : original.AllNodes()) {
    EXPECT_TRUE(NodeNamed(copy, node->name())->attrs() == node->attrs()) << PrintNode(*node);
  }
}

TEST(RoundTrip, AModuleSurvivesEachFormat) {
  for (uint32_t seed = 0; seed < 150; ++seed) {
    const StoredModel model = Generator(seed).Model();
    const std::string binary = SerializeModel(model, Format::kBinaryGraph).value();
    for (const Format format : {Format::kBinaryGraph, Format::kTextGraph, Format::kTextForm}) {
      SCOPED_TRACE(absl::StrCat("seed ", seed, ", ", FormatName(format)));
      const auto copy = ParseModel(SerializeModel(model, format).value());
      ASSERT_OK(copy);
      EXPECT_EQ(copy->format, format);
      ASSERT_EQ(copy->module->Graphs().size(), model.module->Graphs().size());
      for (size_t i = 0; i < model.module->Graphs().size(); ++i) {
        ExpectSameAttrs(*model.module->Graphs()[i], *copy->module->Graphs()[i]);
      }
      if (format == Format::kBinaryGraph) {
        EXPECT_EQ(SerializeModel(*copy, format).value(), binary);
      }
      EXPECT_EQ(CanonicalText(*copy->module), CanonicalText(*model.module));
    }
  }
}

TEST(RoundTrip, AnArraySurvivesNpy) {
  Generator generator(1);
  for (int round = 0; round < 200; ++round) {
    const Tensor tensor = generator.AnyTensor();
    const DType dtype = tensor.dtype();
    if (dtype == DType::kBF16 || !(IsReal(dtype) || IsComplex(dtype) || dtype == DType::kBool))
      continue;
    EXPECT_TRUE(ParseNpy(SerializeNpy(tensor).value()).value() == tensor) << DTypeName(dtype);
  }
}

TEST(RoundTrip, AnyRangeOfARopeHasItsBytes) {
  Generator generator(2);
  const std::string pool = generator.Bytes(40'000);
  Rope rope;
  std::string expected;
  for (int round = 0; round < 60; ++round) {
    const absl::string_view bytes(pool.data() + generator.Below(100), 8 * generator.Below(2000));
    const Tensor stored = Tensor::Copy(DType::kI64, {std::ssize(bytes) / 8}, bytes);
    auto produce = [stored](int64_t first, int64_t count, void* out) {
      stored.Read(first, count, out);
    };
    const Rope::Mark mark = rope.end();
    rope.Append("?");
    if (round % 3 == 0) rope.Borrow(bytes);
    if (round % 3 == 1) rope.AppendElements(stored);
    if (round % 3 == 2)
      rope.AppendElements(Tensor::Deferred(DType::kI64, stored.shape(), 1, produce));
    const std::string head = generator.Bytes(1 + generator.Below(4));
    rope.ReplaceByte(mark, head);
    absl::StrAppend(&expected, head, bytes);
  }
  ASSERT_TRUE(rope.Flatten() == expected);
  for (int round = 0; round < 200; ++round) {
    const int first = generator.Below(expected.size());
    const int count = generator.Below(expected.size() - first);
    std::vector<char> scratch(Rope::ScratchSize(count));
    std::string actual;
    for (auto part : rope.Parts(first, count, scratch.data())) absl::StrAppend(&actual, part);
    EXPECT_TRUE(actual == expected.substr(first, count)) << first << "+" << count;
  }
}

}  // namespace
}  // namespace graphrw
