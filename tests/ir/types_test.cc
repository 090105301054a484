// Element types, shapes, tensors, attributes and op signatures.
#include <array>
#include <cmath>
#include <numeric>

#include "ir/op.h"
#include "testing/modules.h"

namespace graphrw {
namespace {

using testing::ElementsAre;

TEST(DType, NamesAreReadBack) {
  for (int32_t number = 0; number < 200; ++number) {
    EXPECT_EQ(ParseDType(DTypeName(DType{number})), DType{number}) << number;
  }
  EXPECT_EQ(ParseDType("float"), std::nullopt);
}

TEST(Dim, KeepsOnlyWhatIsProvable) {
  const Dim n = Dim::Symbol(1);
  const Dim m = Dim::Symbol(2);
  EXPECT_TRUE((n * 4 * m).SameAs(m * n * 4));
  EXPECT_TRUE((n * 6).DividedBy(n * 2).Is(3));
  EXPECT_TRUE((n + n).SameAs(n * 2));
  EXPECT_TRUE((n * 0).Is(0));
  EXPECT_FALSE((n + 1).is_known());
  EXPECT_FALSE((n * 3).DividedBy(2).is_known());
  EXPECT_FALSE(Dim(1).DividedBy(0).is_known());
  EXPECT_FALSE((Dim(int64_t{1} << 62) * 4).is_known());
  EXPECT_FALSE(Dim().SameAs(Dim()));
}

TEST(Shape, TellsSameFromCompatible) {
  const Shape open = Shape::Of({-1, 3});
  EXPECT_FALSE(open.SameAs(open));
  EXPECT_TRUE(open.CompatibleWith(Shape::Of({2, 3})));
  EXPECT_TRUE(open.CompatibleWith(Shape()));
  EXPECT_FALSE(open.CompatibleWith(Shape::Of({2, 4})));
  EXPECT_FALSE(open.CompatibleWith(Shape::Of({3})));
  EXPECT_TRUE(open.dim(-1).Is(3));
  EXPECT_FALSE(open.dim(2).is_known());
  EXPECT_EQ(ElementCount({int64_t{1} << 40, int64_t{1} << 40}), std::nullopt);
}

TEST(Tensor, RepeatsItsLastElement) {
  const Tensor tensor = Tensor::Of<int32_t>({5}, {1, 2});
  EXPECT_THAT(tensor.values<int32_t>(), ElementsAre(1, 2, 2, 2, 2));
  EXPECT_EQ(tensor, Tensor::Of<int32_t>({5}, {1, 2, 2, 2, 2}));
  EXPECT_EQ(tensor.Hash(), Tensor::Of<int32_t>({5}, {1, 2, 2}).Hash());
  EXPECT_FALSE(tensor.IsSplat());
  EXPECT_EQ(Tensor::Splat(DType::kF16, {1 << 20, 1 << 20}, 0.5).SplatValue(), 0.5);
  EXPECT_FALSE(Tensor::Splat(DType::kF32, {0}, 1).IsSplat());
}

TEST(Tensor, ComparesBits) {
  EXPECT_EQ(Tensor::Scalar(std::nanf("")), Tensor::Scalar(std::nanf("")));
  EXPECT_NE(Tensor::Scalar(0.0F), Tensor::Scalar(-0.0F));
  EXPECT_NE(Tensor::Scalar(1.0F), Tensor::Scalar(1.0F).Reshaped({1}));
}

TEST(Tensor, ReadsAnUnalignedView) {
  alignas(4) const std::array<char, 9> bytes = {9, 1, 0, 0, 0, 2, 0, 0, 0};
  const Tensor tensor = Tensor::View(DType::kI32, {2}, {bytes.data() + 1, 8}, nullptr);
  EXPECT_THAT(tensor.values<int32_t>(), ElementsAre(1, 2));
}

TEST(Tensor, ComputesDeferredElementsOnlyWhenRead) {
  int64_t computed = 0;
  const Tensor tensor =
      Tensor::Deferred(DType::kI64, {1000000}, 1, [&](int64_t first, int64_t count, void* out) {
        computed += count;
        std::iota(static_cast<int64_t*>(out), static_cast<int64_t*>(out) + count, first);
      });
  EXPECT_EQ(tensor.IntAt(123456), 123456);
  EXPECT_FALSE(tensor.IsSplat());
  EXPECT_LT(computed, 10);
}

TEST(Attrs, AreSortedAndImmutable) {
  const Attrs attrs = {{"b", 1}, {"a", "x"}, {"b", 2}};
  EXPECT_EQ(attrs, Attrs({{"a", "x"}, {"b", 2}}));
  EXPECT_EQ(attrs.With("b", 2).identity(), attrs.identity());
  EXPECT_EQ(attrs.With("b", 3).Without("a"), Attrs({{"b", 3}}));
  EXPECT_EQ(attrs.Find("b")->as_int(), 2);
  EXPECT_EQ(attrs.Find("a")->as_int(), 0);
}

TEST(Op, ReadsEverySignature) {
  for (absl::string_view name : Op::RegisteredNames()) {
    const Op op = Op::Named(name);
    ASSERT_TRUE(op.is_registered()) << name;
    for (const ArgSignature& arg : op.inputs()) {
      EXPECT_TRUE(arg.dtype != DType::kUnknown || !arg.type_attr.empty() || arg.is_list()) << name;
    }
  }
  EXPECT_FALSE(Op::Named("NoSuchOp").is_registered());
  EXPECT_EQ(Op::Named("Conv2D").GetAttr({}, "data_format").as_string(), "NHWC");
}

TEST(Op, DerivesAttributesFromOperands) {
  const Op concat = Op::Named("ConcatV2");
  EXPECT_EQ(*concat.AttrsFor({DType::kF32, DType::kF32, DType::kI64}, {}),
            Attrs({{"N", 2}, {"T", DType::kF32}, {"Tidx", DType::kI64}}));
  EXPECT_ERROR(concat.AttrsFor({DType::kF32, DType::kI32, DType::kI32}, {}), "wrong type");
  EXPECT_ERROR(Op::Named("Split").OutputTypes({{"T", DType::kF32}, {"num_split", -1}}),
               "cannot have -1 values");
}

}  // namespace
}  // namespace graphrw
