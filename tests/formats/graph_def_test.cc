#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "formats/model_file.h"
#include "formats/protobuf/fields.h"
#include "formats/protobuf/text_proto.h"
#include "formats/scratch_folder.h"
#include "ir/text_form.h"
#include "testing/modules.h"

namespace graphrw {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

std::string Oddities() { return Contents("tests/formats/data/oddities.pbtxt"); }
std::string Wire(const std::string& text) {
  return TextToWire(text, MessageType::kGraph, "").value();
}
std::string Written(const StoredModel& model, Format format = Format::kTextGraph,
                    const WriteOptions& options = {}) {
  return SerializeModel(model, format, options).value();
}
StoredModel FromTextForm(const std::string& text) {
  StoredModel model;
  model.module = Parse(text);
  return model;
}

std::string Constant(const std::string& dtype, const std::string& fields) {
  return absl::StrCat("node { name: 'c' op: 'Const' attr { key: 'dtype' value { type: ", dtype,
                      " } } attr { key: 'value' value { tensor { dtype: ", dtype, " ", fields,
                      " } } } }");
}
std::string VectorOfThree(const std::string& dtype, const std::string& values) {
  const auto model = ParseModel(Constant(dtype, "tensor_shape { dim { size: 3 } } " + values));
  if (!model.ok()) return MessageOf(model);
  return PrintAttrValue(NodeNamed(model->module->graph, "c")->attr("value"));
}

TEST(GraphDef, ReadsNodesInAnyOrderAndOpsThatItDoesNotKnow) {
  const StoredModel model = ParseModel(Oddities()).value();
  const Node* y = NodeNamed(model.module->graph, "y");
  const Node* custom = NodeNamed(model.module->graph, "custom");
  EXPECT_EQ(model.format, Format::kTextGraph);
  EXPECT_EQ(custom->output_count(), 3);
  EXPECT_EQ(custom->output(2)->dtype(), DType::kUnknown);
  EXPECT_EQ(y->operand(0), custom->output(2));
  EXPECT_EQ(y->control(0)->name(), "x");
  EXPECT_EQ(y->output()->dtype(), DType::kF32);
  EXPECT_THAT(model.module->versions.bad_consumers, ElementsAre(13, 14));
}

TEST(GraphDef, PassesThroughFunctionsThatHaveNoFormHere) {
  const StoredModel model = ParseModel(Oddities()).value();
  EXPECT_FALSE(model.module->FindFunction("twice")->is_opaque());
  EXPECT_FALSE(model.module->FindFunction("outer")->is_opaque());
  EXPECT_TRUE(model.module->FindFunction("uses_custom")->is_opaque());
  EXPECT_THAT(model.module->FindFunction("generic")->opaque_references, ElementsAre("twice"));
}

TEST(GraphDef, WritesTheLibraryAndVersionsAsTheyCame) {
  const std::string original = Wire(Oddities());
  const std::string written = Written(ParseModel(original).value(), Format::kBinaryGraph);
  for (const Tag tag : {graph_def::kLibrary, graph_def::kVersions}) {
    EXPECT_EQ(BytesField(written, tag), BytesField(original, tag));
  }
  EXPECT_EQ(RepeatedField(written, graph_def::kNode)[0], BytesField(original, graph_def::kNode));
}

TEST(GraphDef, KeepsUnknownBinaryFieldsAndRefusesToDropThemFromText) {
  const std::string unknown = "\xF8\x07\x2A";  // Field 127 is 42.
  MessageWriter out;
  out.Nested(graph_def::kNode, [&] {
    out.rope().Append(BytesField(Wire("node { name: 'n' op: 'NoOp' }"), graph_def::kNode));
    out.rope().Append(unknown);
  });
  out.Bytes(graph_def::kLibrary, unknown);
  const std::string bytes = out.rope().Flatten() + unknown;
  const StoredModel model = ParseModel(bytes).value();
  EXPECT_EQ(Written(model, Format::kBinaryGraph), bytes);
  EXPECT_ERROR(SerializeModel(model, Format::kTextGraph), "fields that have no name");
}

TEST(GraphDef, JoinsAttributesThatOtherFieldsSeparate) {
  MessageWriter out;
  out.Nested(graph_def::kNode, [&] {
    for (const char* fields : {"name: 'n' op: 'Custom' attr { key: 'a' value { i: 1 } }",
                               "device: 'd' attr { key: 'b' value { i: 2 } }"}) {
      out.rope().Append(BytesField(Wire(absl::StrCat("node {", fields, "}")), graph_def::kNode));
    }
  });
  const StoredModel model = ParseModel(out.rope().Flatten()).value();
  EXPECT_THAT(Written(ParseModel(Written(model)).value(), Format::kTextForm),
              HasSubstr("{a = 1, b = 2}"));
}

TEST(GraphDef, ReadsEachEncodingOfATensor) {
  EXPECT_EQ(VectorOfThree("DT_FLOAT", ""), "f32[3]{0}");
  EXPECT_EQ(VectorOfThree("DT_FLOAT", "float_val: [1, 2]"), "f32[3]{1,2}");
  EXPECT_EQ(VectorOfThree("DT_INT8", "int_val: [-1, 2, 3, 4]"), "i8[3]{-1,2,3}");
  EXPECT_EQ(VectorOfThree("DT_UINT8", R"(tensor_content: "\001\002\377")"), "u8[3]{1,2,255}");
  EXPECT_EQ(VectorOfThree("DT_HALF", "half_val: 15360"), "f16[3]{1}");
  EXPECT_EQ(VectorOfThree("DT_BOOL", "bool_val: [true, false]"), "bool[3]{true,false}");
  EXPECT_EQ(VectorOfThree("DT_COMPLEX64", "scomplex_val: [1, -2]"), "c64[3]{(1,-2)}");
  EXPECT_EQ(VectorOfThree("DT_UINT32", "uint32_val: 4294967295"), "u32[3]{4294967295}");
  EXPECT_EQ(VectorOfThree("DT_STRING", "string_val: ['a', 'b']"), R"(string[3]{"a","b"})");
  EXPECT_EQ(VectorOfThree("DT_STRING", R"(tensor_content: "\001\000\002abc")"),
            R"(string[3]{"a","","bc"})");
}

TEST(GraphDef, RefusesATensorWhoseContentDoesNotFit) {
  EXPECT_THAT(VectorOfThree("DT_FLOAT", "tensor_content: 'abcd'"),
              HasSubstr("node 'c': attribute 'value': a tensor of type f32[3] needs 12 bytes"));
  EXPECT_THAT(VectorOfThree("DT_BOOL", "tensor_content: 'abc'"), HasSubstr("other than 0 and 1"));
  EXPECT_THAT(VectorOfThree("DT_COMPLEX64", "scomplex_val: 1"), HasSubstr("within an element"));
  EXPECT_THAT(VectorOfThree("DT_STRING", R"(tensor_content: "\001\001\002a")"),
              HasSubstr("does not fit"));
}

TEST(GraphDef, WritesASplatAsOneValueUnlessAskedToExpandIt) {
  const StoredModel model = FromTextForm("c = i8[3]{7,7,7}; axis = i32[]{1}");
  EXPECT_THAT(Written(model), HasSubstr("int_val: 7"));
  const std::string expanded =
      Written(ParseModel(Written(model)).value(), Format::kTextGraph, {.expand_tensors = true});
  EXPECT_THAT(expanded, HasSubstr(R"(tensor_content: "\007\007\007")"));
  EXPECT_THAT(expanded, HasSubstr("int_val: 1"));
}

TEST(GraphDef, ExpandsTheWeightsOfOneChannelButNoScalar) {
  const StoredModel model = ParseModel("a = f32[1]{0}; b = f32[]{2}; output a, b").value();
  const std::string expanded = Written(model, Format::kTextGraph, {.expand_tensors = true});
  EXPECT_THAT(expanded, HasSubstr(R"(tensor_content: "\000\000\000\000")"));
  EXPECT_THAT(expanded, HasSubstr("float_val: 2"));
}

TEST(GraphDef, TakesAnOldPlaceholdersEmptyShapeAsUnknown) {
  for (const int producer : {0, 21, 22}) {
    const StoredModel model = ParseModel(absl::StrCat(R"(node { name: "x" op: "Placeholder"
      attr { key: "dtype" value { type: DT_FLOAT } } attr { key: "shape" value { shape {} } } }
      versions { producer: )",
                                                      producer, "}"))
                                  .value();
    EXPECT_THAT(Written(model), Not(HasSubstr("unknown_rank")));
    for (const Format format : {Format::kBinaryGraph, Format::kTextForm}) {
      const StoredModel copy = ParseModel(Written(model, format)).value();
      EXPECT_EQ(NodeNamed(copy.module->graph, "x")->attr("shape").as_shape().has_rank(),
                producer > 21);
    }
  }
}

TEST(GraphDef, NamesTheNodeAndTheCauseOfAFault) {
  const std::string stop = "node { name: 'a' op: 'NoOp' }";
  EXPECT_ERROR(ParseModel(stop + stop), "node 'a': another node has the same name");
  EXPECT_ERROR(ParseModel("node { name: 'a' op: 'X' input: 'b' }"),
               "node 'a': its input 'b' does not exist");
  EXPECT_ERROR(ParseModel(stop + "node { name: 'b' op: 'X' input: 'a:1' }"), "has 0 outputs");
  EXPECT_ERROR(ParseModel("node { name: 'a' op: 'X' input: 'a' }"), "depends on itself");
  EXPECT_ERROR(ParseModel("node { name: 'a' op: 'Neg' }"), "node 'a': Neg needs a valid attribute");
  EXPECT_ERROR(ParseModel("node { name: 'a' }"), "node 'a': it has no op");
  EXPECT_ERROR(ParseModel("node { op: 'NoOp' }"), "a node has no name");
  EXPECT_ERROR(ParseModel("node {\n  colour: 1 }"),
               "2:9: Message type 'Node' has no field named 'colour'");
  EXPECT_ERROR(ParseModel(absl::StrReplaceAll(Oddities(), {{"sum:z:0", "sum:q:0"}})),
               "function 'twice': 'sum' has no output 'q:0'");
  const std::string wire = Wire(Oddities());
  EXPECT_ERROR(ParseModel(wire.substr(0, wire.size() - 20)), "cut short or damaged");
}

TEST(GraphDef, ReadsTextWithAByteOrderMarkAndCarriageReturns) {
  const std::string saved = "\xEF\xBB\xBF\r\n" + absl::StrReplaceAll(Oddities(), {{"\n", "\r\n"}});
  EXPECT_EQ(Written(ParseModel(saved).value()), Written(ParseModel(Oddities()).value()));
  EXPECT_EQ(ParseModel("\xEF\xBB\xBFnode = f32[2]\r\n").value().format, Format::kTextForm);
}

TEST(GraphDef, SaysWhatAnotherKindOfFileIs) {
  using namespace std::string_literals;
  EXPECT_ERROR(ParseModel(""), "it is empty");
  EXPECT_ERROR(ParseModel("\x89HDF\r\n\x1A\n"), "Keras .h5");
  EXPECT_ERROR(ParseModel("PK\x03\x04"), ".keras");
  EXPECT_ERROR(ParseModel("\x1C\0\0\0TFL3"s), "TensorFlow Lite");
  EXPECT_ERROR(ParseModel("\x08\x07\x12\x02tf\x3A\x02\x0A\x00"s), "ONNX");
  EXPECT_ERROR(ParseModel("version https://git-lfs.github.com/spec/v1\n"), "git lfs pull");
  EXPECT_ERROR(ParseModel("\n<!doctype html>"), "web page");
  EXPECT_ERROR(ParseModel("\xFF\xFEn\0o\0"s), "UTF-16");
  EXPECT_ERROR(ParseModel("\x01\x02\x03"), "it is not a GraphDef");
}

TEST(Limits, RefusesTooHighARank) {
  std::string dims;
  for (int i = 0; i < kMaxRank; ++i) dims += "dim { size: 1 }";
  EXPECT_OK(ParseModel(Constant("DT_FLOAT", "tensor_shape {" + dims + "}")));
  EXPECT_ERROR(ParseModel(Constant("DT_FLOAT", "tensor_shape {" + dims + "dim {} }")),
               "more than 254 dimensions");
}

TEST(Limits, HoldsAHugeSplatButDoesNotExpandIt) {
  const std::string dim = "dim { size: 1000000 }";
  const auto model = ParseModel(Constant("DT_FLOAT", "tensor_shape {" + dim + dim + "}"));
  ASSERT_OK(model);
  EXPECT_LT(Written(*model, Format::kBinaryGraph).size(), 100);
  EXPECT_ERROR(SerializeModel(*model, Format::kBinaryGraph, {.expand_tensors = true}), "2 GiB");
  EXPECT_ERROR(ParseModel(Constant("DT_FLOAT", "tensor_shape {" + dim + dim + dim + dim + "}")),
               "cannot have the shape");
}

TEST(Limits, RefusesDeepNesting) {
  std::string text = "node { name: 'n' op: 'X' ";
  std::string attr;
  for (int depth = 0; depth < 1000; ++depth) {
    text += "attr { key: 'f' value { func { ";
    MessageWriter out;
    out.Nested(name_attr_list::kAttr, [&] {
      out.Nested(map_entry::kValue, [&] { out.Bytes(attr_value::kFunction, attr); });
    });
    attr = out.rope().Flatten();
  }
  EXPECT_ERROR(ParseModel(text), "too deep");
  MessageWriter out;
  out.Nested(graph_def::kNode, [&] {
    out.Bytes(node_def::kName, "n");
    out.Bytes(node_def::kOp, "X");
    out.Bytes(node_def::kAttr, BytesField(attr, name_attr_list::kAttr));
  });
  EXPECT_ERROR(ParseModel(out.rope().Flatten()), "nested over 33 deep");
}

TEST(Limits, RefusesMillionsOfOutputsFromAFewBytes) {
  std::string text;
  for (int i = 0; i < 3; ++i) {
    absl::StrAppend(&text, "node { name: 'n", i, "' op: 'X' } node { name: 'm", i,
                    "' op: 'X' input: 'n", i, ":1000000' }");
  }
  EXPECT_ERROR(ParseModel(text), "too many outputs");
}

TEST(TextGraph, IsConvertedInBatchesThatKeepTheLineNumbers) {
  std::string text;
  for (int i = 0; i < 10'000; ++i)
    absl::StrAppend(&text, "node {\n  name: \"}\\nn", i, "\" # }\n  op: \"NoOp\"\n}\n");
  const StoredModel model = ParseModel(text).value();
  EXPECT_EQ(model.module->graph.node_count(), 10'000);
  EXPECT_EQ(ParseModel(SerializeModel(model, Format::kTextGraph).value())
                .value()
                .module->graph.node_count(),
            10'000);
  EXPECT_ERROR(ParseModel(text + "node { nome: 1 }"), ":40001:");
}

}  // namespace
}  // namespace graphrw
