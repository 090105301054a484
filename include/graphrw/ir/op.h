// Ops, and the signatures that TensorFlow registers for them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "graphrw/ir/attr.h"
#include "graphrw/ir/dtype.h"

namespace graphrw {
namespace ops {
struct OpDefinition;
}

// The most outputs that a node may have.
inline constexpr int kMaxOutputs = 1 << 20;

// One input or output of an op, which may stand for a list of values.
struct ArgSignature {
  absl::string_view name;
  DType dtype = DType::kUnknown;     // Where it is fixed.
  absl::string_view type_attr;       // Else the attribute that holds it,
  absl::string_view type_list_attr;  // or the one that lists a type for each value.
  absl::string_view count_attr;      // How many values there are, where they share a type.
  bool is_reference = false;

  bool is_list() const { return !count_attr.empty() || !type_list_attr.empty(); }
};

struct AttrSignature {
  absl::string_view name;
  AttrValue::Kind kind = AttrValue::kNone;  // Of the value, or of each item of a list.
  bool is_list = false;
  bool has_default = false;
  AttrValue default_value;  // kNone for the few defaults that the table does not keep.

  bool Accepts(const AttrValue& value) const;
};

// The control flow ops of TensorFlow 1. A `Ref` form, such as RefSwitch, counts as its plain one.
enum class Flow : uint8_t {
  kNone,
  kSwitch,
  kMerge,
  kEnter,
  kExit,
  kNextIteration,
  kLoopCond,
  kControlTrigger
};

// A handle to an interned op name. The op may be one that TensorFlow does not register, such as a
// custom op or the name of a function; it then has no signature.
class Op {
 public:
  enum Role : uint8_t {
    kUnregistered,
    kPure,         // Its outputs follow from its operands and attributes, and it does no more.
    kStateful,     // It is marked so, handles a reference or a resource, or writes in place.
    kCall,         // It runs functions and is not marked stateful, which they may still be.
    kInput,        // A Placeholder of any kind, or a function's parameter.
    kControlFlow,  // Switch, Merge, Enter, Exit, NextIteration, LoopCond, ControlTrigger.
  };

  // What is known of an op. It outlives every handle to it.
  struct Entry {
    std::string name;
    uint32_t index = 0;
    Role role = kUnregistered;
    Flow flow = Flow::kNone;
    bool is_internal = false;
    const ops::OpDefinition* declaration = nullptr;
    std::vector<ArgSignature> inputs;
    std::vector<ArgSignature> outputs;
    std::vector<AttrSignature> attrs;
  };

  explicit Op(const Entry* entry) : entry_(entry) {}
  // Takes a lock and a hash lookup, so keep the result where it matters.
  static Op Named(absl::string_view name);
  // Of every op that has a signature.
  static std::vector<absl::string_view> RegisteredNames();

  absl::string_view name() const { return entry_->name; }
  // Small and dense, for tables; it differs between runs.
  uint32_t index() const { return entry_->index; }
  bool operator==(const Op&) const = default;
  template <typename Hasher>
  friend Hasher AbslHashValue(Hasher hasher, Op op) {
    return Hasher::combine(std::move(hasher), op.entry_);
  }

  Role role() const { return entry_->role; }
  bool is_registered() const { return role() != kUnregistered; }
  // Is it one of graphrw's own composites, which TensorFlow does not have?
  bool is_internal() const { return entry_->is_internal; }
  // Is it one that TensorFlow's Python API does not offer, such as `_FusedConv2D`?
  bool is_private() const { return entry_->name.starts_with('_'); }
  // Non-null where a rule file or a target file declares it.
  const ops::OpDefinition* declaration() const { return entry_->declaration; }
  Flow flow() const { return entry_->flow; }

  absl::Span<const ArgSignature> inputs() const { return entry_->inputs; }
  absl::Span<const ArgSignature> outputs() const { return entry_->outputs; }
  absl::Span<const AttrSignature> attrs() const { return entry_->attrs; }
  const AttrSignature* FindAttr(absl::string_view name) const;

  // The attribute in `attrs`, else its default, else a value of kind kNone.
  const AttrValue& GetAttr(const Attrs& attrs, absl::string_view name) const;
  // `attrs` without those that this op lacks, such as the notes on another node.
  Attrs OwnAttrs(const Attrs& attrs) const;
  // How many values `arg` stands for.
  int64_t CountOf(const ArgSignature& arg, const Attrs& attrs) const;
  // The types of a node's operands and outputs, or which attribute they lack.
  absl::StatusOr<DTypes> InputTypes(const Attrs& attrs) const;
  absl::StatusOr<DTypes> OutputTypes(const Attrs& attrs) const;
  // `attrs`, with the types and counts that follow from these operands: `T`, `N`, `Tperm`. Fails
  // where no attributes fit them.
  absl::StatusOr<Attrs> AttrsFor(absl::Span<const DType> operands, const Attrs& attrs) const;

 private:
  static void ReadSignature(Entry& entry);
  absl::StatusOr<DTypes> TypesOf(absl::Span<const ArgSignature> args, const Attrs& attrs) const;

  const Entry* entry_;
};

}  // namespace graphrw
