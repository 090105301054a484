// The attributes of a node.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "graphrw/ir/dtype.h"
#include "graphrw/ir/shape.h"
#include "graphrw/ir/tensor.h"

namespace graphrw {

class AttrValue;
struct Attr;

// Attributes by name. Immutable and cheap to copy, so that nodes which are alike share one set.
class Attrs {
 public:
  Attrs() = default;
  Attrs(std::initializer_list<Attr> attrs);
  // Of two with one name, the later counts. `encoded`, if any, is the same attributes as the
  // `attr` fields of a NodeDef, which live as long as `owner`.
  explicit Attrs(std::vector<Attr> attrs, absl::string_view encoded = {},
                 std::shared_ptr<const void> owner = nullptr);

  // Sorted by name.
  absl::Span<const Attr> all() const;
  // Null where absent. Op::GetAttr and Node::attr also know the defaults.
  const AttrValue* Find(absl::string_view name) const;
  // The bytes that they were read from, which an untouched node is written as; or empty.
  absl::string_view encoded() const;

  Attrs With(absl::string_view name, AttrValue value) const;
  Attrs Without(absl::string_view name) const;

  // Are the two copies of one set? It is a quick way to equality, and a key for caches.
  const void* identity() const { return set_.get(); }
  bool operator==(const Attrs& other) const;

 private:
  struct Set;
  std::shared_ptr<const Set> set_;
};

// A function of the module, by name, and the attributes that it is instantiated with.
struct FunctionRef {
  std::string name;
  Attrs attrs = {};
  bool operator==(const FunctionRef&) const = default;
};

// An encoded AttrValue message that has no other form here, such as a function's `$T`.
struct OpaqueAttr {
  std::string encoded;
  bool operator==(const OpaqueAttr&) const = default;
};

// A value of another kind than the accessor expects reads as zero or empty, so that a malformed
// model cannot crash the code that reads it.
class AttrValue {
 public:
  // kInts is also the empty list of any kind; kList is any other list.
  enum Kind {
    kNone,
    kInt,
    kFloat,
    kBool,
    kString,
    kType,
    kShape,
    kTensor,
    kFunction,
    kInts,
    kList,
    kOpaque
  };

  AttrValue();
  // NOLINTBEGIN(google-explicit-constructor): these make `{{"axis", 1}, {"T", dtype}}` read well.
  AttrValue(int64_t value);
  AttrValue(int value) : AttrValue(int64_t{value}) {}
  AttrValue(float value);
  AttrValue(bool value);
  AttrValue(std::string value);
  AttrValue(const char* value) : AttrValue(std::string(value)) {}
  AttrValue(DType value);
  AttrValue(Shape value);
  AttrValue(Tensor value);
  AttrValue(FunctionRef value);
  AttrValue(Ints value);
  AttrValue(OpaqueAttr value);
  // NOLINTEND(google-explicit-constructor)
  AttrValue(const void*) = delete;  // It would become a bool.
  static AttrValue List(std::vector<AttrValue> items);
  static AttrValue TypeList(absl::Span<const DType> dtypes);

  // Out of line, since a variant's are slow to compile.
  AttrValue(const AttrValue& other);
  AttrValue(AttrValue&& other) noexcept;
  AttrValue& operator=(const AttrValue& other);
  AttrValue& operator=(AttrValue&& other) noexcept;
  ~AttrValue();

  Kind kind() const { return static_cast<Kind>(value_.index()); }

  int64_t as_int() const { return ValueOr<int64_t>(0); }
  float as_float() const { return ValueOr<float>(0); }
  bool as_bool() const { return ValueOr<bool>(false); }
  DType as_type() const { return ValueOr<DType>(DType::kUnknown); }
  Shape as_shape() const { return ValueOr<Shape>({}); }
  absl::string_view as_string() const;
  absl::Span<const int64_t> as_ints() const;
  absl::Span<const AttrValue> as_list() const;
  absl::string_view as_opaque() const;
  // Null where it is of another kind.
  const Tensor* as_tensor() const { return std::get_if<Tensor>(&value_); }
  const FunctionRef* as_function() const { return std::get_if<FunctionRef>(&value_); }

  // Floats compare by their bits.
  bool operator==(const AttrValue& other) const;
  size_t Hash() const;

 private:
  template <typename T>
  T ValueOr(T fallback) const {
    const T* value = std::get_if<T>(&value_);
    return value != nullptr ? *value : fallback;
  }

  std::variant<std::monostate, int64_t, float, bool, std::string, DType, Shape, Tensor, FunctionRef,
               Ints, std::vector<AttrValue>, OpaqueAttr>
      value_;
};

struct Attr {
  std::string name;
  AttrValue value;
  bool operator==(const Attr&) const = default;
};

}  // namespace graphrw
