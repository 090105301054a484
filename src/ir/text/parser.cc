// Statements and expressions.
#include "ir/text/parser.h"

#include <limits>
#include <utility>

#include "absl/algorithm/container.h"
#include "ir/text/draft.h"
#include "ir/text/literals.h"
#include "ir/verifier.h"
#include "support/names.h"
#include "support/status.h"

namespace graphrw {
namespace text {
namespace {

// TensorFlow 2.19's.
constexpr int32_t kDefaultProducer = 2129;
// A few bytes of text must not take much time or memory.
constexpr int64_t kMostRandomElements = 1 << 24;

class Parser {
 public:
  Parser(absl::string_view file, absl::string_view source,
         absl::FunctionRef<Op(absl::string_view)> find_op)
      : lexer_(file, source), find_op_(find_op) {}

  absl::StatusOr<std::unique_ptr<Module>> Parse() && {
    RETURN_IF_ERROR(ParseHeader());
    Draft main;
    main.at = lexer_.peek();
    RETURN_IF_ERROR(ParseBlock(main));
    drafts_.push_back(std::move(main));
    for (Draft& draft : drafts_) RETURN_IF_ERROR(BuildGraph(draft, *module_, lexer_));
    const Node* culprit = nullptr;
    const absl::Status status =
        Verify(*module_, {.check_use_lists = false, .check_names = false}, &culprit);
    if (!status.ok()) return lexer_.Error(TokenOf(culprit), status.message());
    return std::move(module_);
  }

 private:
  Token TokenOf(const Node* node) const {
    for (const Draft& draft : drafts_) {
      if (draft.function != nullptr && draft.function->body.sink() == node) return draft.at;
      for (const DraftNode& candidate : draft.nodes) {
        if (candidate.built == node) return candidate.at;
      }
    }
    return drafts_.back().at;
  }

  // No word is reserved for a statement: `output = Relu(x)` names a node.
  bool AcceptKeyword(absl::string_view word) {
    if (!lexer_.Sees(word)) return false;
    Lexer ahead = lexer_;
    if (ParseName(ahead, "").value_or("") != word || ahead.Sees("=") || ahead.Sees("(")) {
      return false;
    }
    return lexer_.Accept(word);
  }

  absl::StatusOr<int32_t> ParseInt32(absl::string_view what) {
    ASSIGN_OR_RETURN(const int64_t value, lexer_.Integer(what));
    if (!std::in_range<int32_t>(value)) return lexer_.Error(lexer_.peek(), "a number is too large");
    return static_cast<int32_t>(value);
  }

  absl::Status ParseHeader() {
    if (!AcceptKeyword("graphrw")) {
      module_->versions.is_present = true;
      module_->versions.producer = kDefaultProducer;
      return absl::OkStatus();
    }
    const Token token = lexer_.peek();
    ASSIGN_OR_RETURN(const int64_t version, lexer_.Integer("the version of the text form"));
    if (version >= 1 && version <= kVersion) return absl::OkStatus();
    return lexer_.Error(token, absl::StrCat("this is version ", version, " of the text form; this ",
                                            "graphrw reads up to version ", kVersion));
  }

  // The statements of the main graph, or those of a function and the brace after them.
  absl::Status ParseBlock(Draft& draft) {
    std::optional<Reference> last_expression;
    while (draft.function != nullptr ? !lexer_.Accept("}") : !lexer_.AtEnd()) {
      if (lexer_.Accept(";")) continue;
      ASSIGN_OR_RETURN(const bool is_directive, draft.function != nullptr
                                                    ? ParseFunctionDirective(draft)
                                                    : ParseModuleDirective(draft));
      if (is_directive) continue;
      ASSIGN_OR_RETURN(last_expression, ParseStatement(draft));
    }
    if (last_expression && draft.outputs.empty()) draft.outputs.push_back(*last_expression);
    return absl::OkStatus();
  }

  // These two return whether they found one.
  absl::StatusOr<bool> ParseModuleDirective(Draft& draft) {
    Module::Versions& versions = module_->versions;
    if (AcceptKeyword("output")) {
      RETURN_IF_ERROR(ParseInputs(draft, draft.outputs));
    } else if (AcceptKeyword("pin")) {
      RETURN_IF_ERROR(ParseInputs(draft, draft.pinned));
    } else if (AcceptKeyword("function")) {
      RETURN_IF_ERROR(ParseFunction());
    } else if (AcceptKeyword("producer")) {
      versions.is_present = true;
      ASSIGN_OR_RETURN(versions.producer, ParseInt32("a version"));
    } else if (AcceptKeyword("min_consumer")) {
      versions.is_present = true;
      ASSIGN_OR_RETURN(versions.min_consumer, ParseInt32("a version"));
    } else if (AcceptKeyword("bad_consumer")) {
      versions.is_present = true;
      ASSIGN_OR_RETURN(versions.bad_consumers.emplace_back(), ParseInt32("a version"));
    } else if (AcceptKeyword("gradient")) {
      RETURN_IF_ERROR(ParseGradient(false));
    } else if (AcceptKeyword("registered_gradient")) {
      RETURN_IF_ERROR(ParseGradient(true));
    } else if (AcceptKeyword("graph_extra")) {
      ASSIGN_OR_RETURN(module_->extra_fields, ParseBytes(lexer_));
    } else if (AcceptKeyword("library_extra")) {
      ASSIGN_OR_RETURN(module_->extra_library_fields, ParseBytes(lexer_));
    } else {
      return false;
    }
    return true;
  }

  absl::StatusOr<bool> ParseFunctionDirective(Draft& draft) {
    Function& function = *draft.function;
    if (AcceptKeyword("return")) {
      RETURN_IF_ERROR(ParseInputs(draft, draft.outputs));
    } else if (AcceptKeyword("pin")) {
      RETURN_IF_ERROR(ParseInputs(draft, draft.pinned));
    } else if (AcceptKeyword("attributes")) {
      ASSIGN_OR_RETURN(function.attrs, ParseAttrList(lexer_, std::nullopt));
    } else if (AcceptKeyword("function_extra")) {
      ASSIGN_OR_RETURN(function.extra_fields, ParseBytes(lexer_));
    } else if (AcceptKeyword("signature_extra")) {
      ASSIGN_OR_RETURN(function.extra_signature_fields, ParseBytes(lexer_));
    } else {
      return false;
    }
    return true;
  }

  absl::Status ParseGradient(bool is_registered) {
    Module::Gradient& gradient = module_->gradients.emplace_back();
    gradient.is_registered = is_registered;
    ASSIGN_OR_RETURN(gradient.function, ParseName(lexer_, "the name of a function"));
    RETURN_IF_ERROR(lexer_.Expect("="));
    ASSIGN_OR_RETURN(gradient.gradient, ParseName(lexer_, "the name of its gradient"));
    return absl::OkStatus();
  }

  absl::Status ParseFunction() {
    const Token start = lexer_.peek();
    ASSIGN_OR_RETURN(const std::string name, ParseName(lexer_, "the name of a function"));
    Function* function = module_->AddFunction(name);
    if (function == nullptr) {
      return lexer_.Error(start, absl::StrCat("two functions are named ", Quoted(name)));
    }
    if (lexer_.Accept("opaque")) return ParseOpaqueFunction(*function);
    Draft& draft = drafts_.emplace_back();
    draft.at = start;
    draft.function = function;
    RETURN_IF_ERROR(lexer_.Expect("("));
    RETURN_IF_ERROR(ParseList(lexer_, ")", [&] { return ParseParameter(draft); }));
    draft.declares_results = lexer_.Accept("->");
    if (draft.declares_results) {
      RETURN_IF_ERROR(lexer_.Expect("("));
      RETURN_IF_ERROR(ParseList(lexer_, ")", [&] { return ParseResult(*function); }));
    }
    function->is_stateful = lexer_.Accept("stateful");
    RETURN_IF_ERROR(lexer_.Expect("{"));
    return ParseBlock(draft);
  }

  absl::Status ParseOpaqueFunction(Function& function) {
    ASSIGN_OR_RETURN(function.opaque, ParseBytes(lexer_));
    RETURN_IF_ERROR(lexer_.Expect("["));
    return ParseList(lexer_, "]", [&]() -> absl::Status {
      ASSIGN_OR_RETURN(function.opaque_references.emplace_back(),
                       ParseName(lexer_, "the name of a function"));
      return absl::OkStatus();
    });
  }

  absl::Status ParseParameter(Draft& draft) {
    const Token start = lexer_.peek();
    ASSIGN_OR_RETURN(std::string name, ParseName(lexer_, "the name of a parameter"));
    RETURN_IF_ERROR(lexer_.Expect(":"));
    ASSIGN_OR_RETURN(const DType dtype, ParseType(lexer_));
    Node* node = draft.function->AddParameter(name, dtype)->producer();
    Function::Parameter& parameter = draft.function->parameters.back();
    if (lexer_.Sees("{")) {
      ASSIGN_OR_RETURN(parameter.attrs, ParseAttrList(lexer_, std::nullopt));
    }
    RETURN_IF_ERROR(ParseExtraFields(parameter.extra_fields));
    const Reference reference =
        Add(draft, {.at = start, .op = node->op(), .outputs = DTypes{dtype}, .built = node});
    return Define(draft, start, std::move(name), reference);
  }

  absl::Status ParseResult(Function& function) {
    Function::Result& result = function.results.emplace_back();
    ASSIGN_OR_RETURN(result.name, ParseName(lexer_, "the name of a result"));
    RETURN_IF_ERROR(lexer_.Expect(":"));
    ASSIGN_OR_RETURN(result.dtype, ParseType(lexer_));
    return ParseExtraFields(result.extra_fields);
  }

  absl::Status ParseExtraFields(std::string& fields) {
    if (!AcceptKeyword("extra")) return absl::OkStatus();
    ASSIGN_OR_RETURN(fields, ParseBytes(lexer_));
    return absl::OkStatus();
  }

  // Returns a bare expression, and nothing for one that is given a name.
  absl::StatusOr<std::optional<Reference>> ParseStatement(Draft& draft) {
    const Token start = lexer_.peek();
    if (start.kind != Token::kWord && !lexer_.Sees("%")) return ParseExpression(draft);
    Lexer ahead = lexer_;
    ASSIGN_OR_RETURN(std::string name, ParseName(ahead, "a name"));
    if (!ahead.Accept("=")) return ParseExpression(draft);
    lexer_ = ahead;
    ASSIGN_OR_RETURN(Reference value, ParseExpression(draft));
    if (value.node < 0) {
      const auto found = draft.names.find(value.name);
      if (found == draft.names.end()) {
        return lexer_.Error(value.at, absl::StrCat("no node above is named ", Quoted(value.name)));
      }
      value.node = found->second.node;
      if (!value.port) value.port = found->second.port;
    }
    RETURN_IF_ERROR(Define(draft, start, std::move(name), value));
    return std::nullopt;
  }

  // The first name of a whole node is its own. Any other only stands for a value in the text.
  absl::Status Define(Draft& draft, const Token& at, std::string name, const Reference& value) {
    if (!draft.names.emplace(name, value).second) {
      return lexer_.Error(at, absl::StrCat("two nodes are named ", Quoted(name)));
    }
    DraftNode& node = draft.nodes[value.node];
    if (!value.port && !node.name) node.name = std::move(name);
    return absl::OkStatus();
  }

  absl::Status ParseInputs(Draft& draft, std::vector<Reference>& inputs) {
    do {
      RETURN_IF_ERROR(ParseInput(draft, inputs));
    } while (lexer_.Accept(","));
    return absl::OkStatus();
  }

  absl::Status ParseInput(Draft& draft, std::vector<Reference>& inputs) {
    const bool is_control = lexer_.Accept("^");
    ASSIGN_OR_RETURN(Reference input, ParseExpression(draft));
    input.is_control = is_control;
    inputs.push_back(std::move(input));
    return absl::OkStatus();
  }

  absl::StatusOr<Reference> ParseExpression(Draft& draft) {
    ASSIGN_OR_RETURN(Reference reference, ParsePrimary(draft));
    if (reference.node >= 0) {
      DraftNode& node = draft.nodes[reference.node];
      if (lexer_.Accept("@")) {
        ASSIGN_OR_RETURN(node.device, lexer_.String("a device"));
      }
      RETURN_IF_ERROR(ParseExtraFields(node.extra_fields));
    }
    if (lexer_.Accept(":")) {
      const Token token = lexer_.peek();
      ASSIGN_OR_RETURN(const int64_t port, lexer_.Integer("a port"));
      if (port < 0 || port >= kMaxOutputs) return lexer_.Error(token, "no node has this port");
      reference.port = static_cast<int>(port);
    }
    return reference;
  }

  absl::StatusOr<Reference> ParsePrimary(Draft& draft) {
    const Token start = lexer_.peek();
    if (SeesNestedList(lexer_)) {
      return AddConstant(draft, start, ParseNestedList(lexer_, DType::kUnknown));
    }
    if (SeesTensorType(lexer_)) {
      ASSIGN_OR_RETURN(const DType dtype, ParseType(lexer_));
      ASSIGN_OR_RETURN(const Shape shape, ParseShape(lexer_));
      if (lexer_.Sees("{")) return AddConstant(draft, start, ParseElements(lexer_, dtype, shape));
      return Add(draft, {start, Op::Named("Placeholder"), {{"dtype", dtype}, {"shape", shape}}});
    }
    ASSIGN_OR_RETURN(std::string name, ParseName(lexer_, "a name or an expression"));
    if ((name == "const" || name == "positive") && SeesTensorType(lexer_)) {
      return AddConstant(draft, start, ParseRandomTensor(name == "positive"));
    }
    if (!lexer_.Accept("(")) return Reference{.at = start, .name = std::move(name)};
    return ParseNode(draft, {start, find_op_(name)});
  }

  // What follows `Op(`.
  absl::StatusOr<Reference> ParseNode(Draft& draft, DraftNode node) {
    RETURN_IF_ERROR(ParseList(lexer_, ")", [&] { return ParseInput(draft, node.inputs); }));
    if (lexer_.Sees("{")) {
      ASSIGN_OR_RETURN(node.attrs, ParseAttrList(lexer_, node.op, &node.absent_attrs));
    }
    if (lexer_.Accept("->")) {
      RETURN_IF_ERROR(lexer_.Expect("("));
      DTypes& outputs = node.outputs.emplace();
      RETURN_IF_ERROR(ParseList(lexer_, ")", [&]() -> absl::Status {
        ASSIGN_OR_RETURN(outputs.emplace_back(), ParseType(lexer_));
        return absl::OkStatus();
      }));
    }
    return Add(draft, std::move(node));
  }

  absl::StatusOr<Tensor> ParseRandomTensor(bool positive) {
    const Token start = lexer_.peek();
    ASSIGN_OR_RETURN(const DType dtype, ParseType(lexer_));
    ASSIGN_OR_RETURN(const Shape shape, ParseShape(lexer_));
    if (!shape.is_static()) return lexer_.Error(start, "a constant's shape must be known in full");
    const std::optional<int64_t> size = ElementCount(shape.extents());
    if (!size || *size > random_elements_left_) {
      return lexer_.Error(start, absl::StrCat("a text may ask for at most ", kMostRandomElements,
                                              " random elements"));
    }
    random_elements_left_ -= *size;
    absl::StatusOr<Tensor> tensor = RandomTensor(dtype, shape.extents(), positive, ++seed_);
    return tensor.ok() ? tensor : lexer_.Error(start, tensor.status().message());
  }

  static Reference Add(Draft& draft, DraftNode node) {
    draft.nodes.push_back(std::move(node));
    return {draft.nodes.back().at, static_cast<int>(draft.nodes.size() - 1)};
  }

  static absl::StatusOr<Reference> AddConstant(Draft& draft, const Token& at,
                                               absl::StatusOr<Tensor> tensor) {
    if (!tensor.ok()) return tensor.status();
    return Add(draft, {at, Op::Named("Const"), {{"dtype", tensor->dtype()}, {"value", *tensor}}});
  }

  Lexer lexer_;
  const absl::FunctionRef<Op(absl::string_view)> find_op_;
  std::unique_ptr<Module> module_ = std::make_unique<Module>();
  std::deque<Draft> drafts_;  // The functions, then the main graph.
  uint32_t seed_ = 0;
  int64_t random_elements_left_ = kMostRandomElements;
};

}  // namespace
}  // namespace text

absl::StatusOr<std::unique_ptr<Module>> ParseModule(absl::string_view text,
                                                    absl::string_view file) {
  return ParseModule(text, file, Op::Named);
}

absl::StatusOr<std::unique_ptr<Module>> ParseModule(
    absl::string_view text, absl::string_view file,
    absl::FunctionRef<Op(absl::string_view)> find_op) {
  return text::Parser(file, text, find_op).Parse();
}

}  // namespace graphrw
