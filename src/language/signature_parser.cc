// signature := ["stateful"] Name "(" arguments ")" "->" (type | "(" arguments ")") ["{" attributes
// "}"] argument  := name ":" type ["..."], where a type is one such as `f32` or a variable such as
// `T` attribute := name ":" kind ["=" literal]
#include "ir/text/literals.h"
#include "ir/text/parser.h"
#include "language/scope.h"
#include "support/names.h"
#include "support/status.h"

namespace graphrw {
namespace {

struct AttrKind {
  absl::string_view name;
  AttrValue::Kind kind;
  Term::Kind term;
};

constexpr auto kAttrKinds = std::to_array<AttrKind>({
    {"int", AttrValue::kInt, Term::kInt},
    {"ints", AttrValue::kInt, Term::kInts},
    {"float", AttrValue::kFloat, Term::kReal},
    {"bool", AttrValue::kBool, Term::kBool},
    {"string", AttrValue::kString, Term::kString},
    {"type", AttrValue::kType, Term::kType},
});

class SignatureParser {
 public:
  SignatureParser(Scope& scope, Op::Entry& entry)
      : scope_(scope), lexer_(scope.lexer), entry_(entry) {}

  absl::Status Parse() {
    entry_.role = lexer_.Accept("stateful") ? Op::kStateful : Op::kPure;
    if (!IsOpName(lexer_.peek())) return lexer_.Expected("a name that starts with a capital");
    const Token name = lexer_.Next();
    entry_.name = std::string(name.text);
    if (const Op known = Op::Named(name.text); known.is_registered() && !known.is_internal()) {
      return lexer_.Error(name, absl::StrCat("TensorFlow already has an op ", Quoted(name.text)));
    }
    RETURN_IF_ERROR(ParseArguments(entry_.inputs));
    RETURN_IF_ERROR(lexer_.Expect("->"));
    RETURN_IF_ERROR(lexer_.Sees("(") ? ParseArguments(entry_.outputs)
                                     : ParseType("output", entry_.outputs));
    if (entry_.outputs.empty()) return lexer_.Error(name, "a declared op needs a result");
    if (lexer_.Accept("{"))
      RETURN_IF_ERROR(text::ParseList(lexer_, "}", [&] { return ParseAttr(); }));

    for (const ArgSignature& arg : entry_.inputs)
      RETURN_IF_ERROR(Bind(name, arg.name, arg.is_list() ? Term::kValues : Term::kValue));
    for (size_t i = 0; i < entry_.attrs.size(); ++i)
      RETURN_IF_ERROR(Bind(name, entry_.attrs[i].name, attr_terms_[i]));
    return absl::OkStatus();
  }

 private:
  absl::Status ParseArguments(std::vector<ArgSignature>& args) {
    RETURN_IF_ERROR(lexer_.Expect("("));
    return text::ParseList(lexer_, ")", [&]() -> absl::Status {
      ASSIGN_OR_RETURN(const absl::string_view name, lexer_.Word("a name"));
      RETURN_IF_ERROR(lexer_.Expect(":"));
      return ParseType(name, args);
    });
  }

  absl::Status ParseType(absl::string_view name, std::vector<ArgSignature>& args) {
    const std::optional<DType> fixed = ParseDType(lexer_.peek().text);
    if (!fixed && !IsOpName(lexer_.peek())) return lexer_.Expected("a type, such as f32 or T");
    ArgSignature& arg = args.emplace_back();
    const absl::string_view type = lexer_.Next().text;
    arg.name = name;
    arg.dtype = fixed.value_or(DType::kUnknown);
    if (!fixed) Imply(arg.type_attr = type, AttrValue::kType, Term::kType);
    if (lexer_.Accept("...")) Imply(arg.count_attr = "N", AttrValue::kInt, Term::kInt);
    return absl::OkStatus();
  }

  void Imply(absl::string_view name, AttrValue::Kind kind, Term::Kind term) {
    if (Op(&entry_).FindAttr(name) != nullptr) return;
    entry_.attrs.push_back({name, kind, false, false, {}});
    attr_terms_.push_back(term);
  }

  absl::Status ParseAttr() {
    ASSIGN_OR_RETURN(const absl::string_view name, lexer_.Word("an attribute"));
    RETURN_IF_ERROR(lexer_.Expect(":"));
    const auto* kind =
        absl::c_find_if(kAttrKinds, [&](const AttrKind& one) { return lexer_.Accept(one.name); });
    if (kind == kAttrKinds.end()) return lexer_.Expected("int, ints, float, bool, string or type");
    AttrSignature attr = {name, kind->kind, kind->term == Term::kInts, lexer_.Accept("="), {}};
    if (attr.has_default) {
      ASSIGN_OR_RETURN(attr.default_value, ParseAttrValue(lexer_, &attr));
    }
    entry_.attrs.push_back(std::move(attr));
    attr_terms_.push_back(kind->term);
    return absl::OkStatus();
  }

  absl::Status Bind(const Token& at, absl::string_view name, Term::Kind kind) {
    if (scope_.Find(name) != Scope::kNotFound)
      return lexer_.Error(at, absl::StrCat(Quoted(name), " is declared twice"));
    scope_.variables[scope_.Add(name, kind)].is_bound = true;
    return absl::OkStatus();
  }

  Scope& scope_;
  Lexer& lexer_;
  Op::Entry& entry_;
  std::vector<Term::Kind> attr_terms_;
};

}  // namespace

absl::Status ParseSignature(Scope& scope, DeclaredOp& declared) {
  if (scope.lexer.Accept("unfolded")) declared.traits |= ops::kUnfolded;
  return SignatureParser(scope, declared.entry).Parse();
}

}  // namespace graphrw
