// Shapes and tensors as TensorShapeProto and TensorProto messages.
#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "formats/protobuf/wire.h"
#include "ir/shape.h"
#include "ir/tensor.h"

namespace graphrw {

// Whatever keeps the bytes of a message alive.
using Owner = std::shared_ptr<const void>;

absl::StatusOr<Shape> DecodeShape(absl::string_view message);
// The shape of an actual tensor: static, and with a size in bytes that does not overflow.
absl::StatusOr<Ints> DecodeExtents(absl::string_view message);
void EncodeShape(const Shape& shape, MessageWriter& out);

// A view of `message`, where that holds the elements as they lie in memory.
absl::StatusOr<Tensor> DecodeTensor(absl::string_view message, const Owner& owner);
// A view of `content`, which must be exactly the elements of a plain tensor.
absl::StatusOr<Tensor> ViewOfElements(DType dtype, Ints shape, absl::string_view content,
                                      const Owner& owner);
// `content` is the length of each string, `gap` bytes to skip, and then the strings.
absl::StatusOr<Tensor> DecodeStrings(Ints shape, absl::string_view content, size_t gap);
// The bytes of a plain tensor, as the elements of a type that has no ElementSize.
Tensor WithOpaqueType(const Tensor& bytes, DType dtype);

// A splat is written as one value, unless `expand` is set.
void EncodeTensor(const Tensor& tensor, bool expand, MessageWriter& out);

}  // namespace graphrw
