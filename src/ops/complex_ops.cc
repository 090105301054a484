// Complex numbers and Fourier transforms. They are all computed in double precision.

#include <array>
#include <complex>
#include <unsupported/Eigen/FFT>
#include <vector>

#include "ops/definition.h"
#include "ops/movement.h"

namespace graphrw::ops {
namespace {

using Complex = std::complex<double>;
using Numbers = std::vector<Complex>;

// The elements of a real or complex tensor.
Numbers NumbersOf(const Tensor& tensor) {
  if (tensor.dtype() == DType::kC128)
    return {tensor.values<Complex>().begin(), tensor.values<Complex>().end()};
  Numbers numbers(tensor.size());
  for (int64_t i = 0; i < tensor.size(); ++i)
    numbers[i] = IsComplex(tensor.dtype()) ? Complex(tensor.values<std::complex<float>>()[i])
                                           : tensor.RealAt(i);
  return numbers;
}

// A real `dtype` keeps the real parts.
absl::Status ReturnNumbers(KernelContext& c, DType dtype, const Numbers& numbers) {
  auto narrowed = [&]<typename T>(T (*narrow)(Complex)) {
    Tensor result = Tensor::Uninitialized(dtype, c.extents());
    absl::c_transform(numbers, result.mutable_values<T>().begin(), narrow);
    return c.Return(std::move(result));
  };
  switch (dtype) {
    case DType::kC128:
      return narrowed(+[](Complex z) { return z; });
    case DType::kC64:
      return narrowed(+[](Complex z) { return std::complex<float>(z); });
    case DType::kF64:
      return narrowed(+[](Complex z) { return z.real(); });
    case DType::kF32:
      return narrowed(+[](Complex z) { return static_cast<float>(z.real()); });
    default:
      return Unsupported("there is no kernel for ", DTypeName(dtype));
  }
}

// The type that the attributes give the result, or else that of operand 0.
DType ResultType(const KernelContext& c) {
  const ArgSignature& output = c.op().outputs()[0];
  return output.type_attr == c.op().inputs()[0].type_attr ? c.dtype(0)
                                                          : c.attr(output.type_attr).as_type();
}

absl::Status Map(KernelContext& c, Complex (*function)(Complex, Complex)) {
  if (!IsComplex(c.dtype(0)) && !IsReal(c.dtype(0))) return c.UnsupportedType();
  RETURN_IF_ERROR(c.CheckFits(DType::kC128, c.extents()));
  std::array<Numbers, 2> operands;
  for (int i = 0; i < c.operand_count(); ++i)
    operands[i] = NumbersOf(StridedView::Broadcasting(c.operand(i).shape(), c.extents())
                                .Apply(c.operand(i), c.extents()));
  operands[1].resize(operands[0].size());
  absl::c_transform(operands[0], operands[1], operands[0].begin(), function);
  return ReturnNumbers(c, ResultType(c), operands[0]);
}

struct Function {
  absl::string_view op;
  Complex (*of)(Complex, Complex);
};

constexpr auto kFunctions = std::to_array<Function>({
    {"Complex", [](Complex x, Complex y) { return Complex(x.real(), y.real()); }},
    {"Real", [](Complex z, Complex) { return Complex(z.real()); }},
    {"Imag", [](Complex z, Complex) { return Complex(z.imag()); }},
    {"Angle", [](Complex z, Complex) { return Complex(std::arg(z)); }},
    {"ComplexAbs", [](Complex z, Complex) { return Complex(std::abs(z)); }},
    {"Conj", [](Complex z, Complex) { return std::conj(z); }},
    {"Cast", [](Complex z, Complex) { return z; }},
    {"Neg", [](Complex z, Complex) { return -z; }},
    {"Exp", [](Complex z, Complex) { return std::exp(z); }},
    {"Add", [](Complex a, Complex b) { return a + b; }},
    {"AddV2", [](Complex a, Complex b) { return a + b; }},
    {"Sub", [](Complex a, Complex b) { return a - b; }},
    {"Mul", [](Complex a, Complex b) { return a * b; }},
    {"RealDiv", [](Complex a, Complex b) { return a / b; }},
});

const Function* FunctionOf(Op op) {
  const auto* found =
      absl::c_find_if(kFunctions, [&](const Function& known) { return known.op == op.name(); });
  return found == kFunctions.end() ? nullptr : found;
}

absl::Status Elementwise(KernelContext& c) { return Map(c, FunctionOf(c.op())->of); }

Shape BroadcastShape(ShapeContext& c) { return c.Broadcast(c.shape(0), c.shape(1)); }

// Fourier transforms over the last kAxes axes

// Transforms each line along `axis`, which is first cut or padded to `length`. With `mirrors`, the
// upper half of each line follows from the lower, as in the spectrum of a real signal.
void TransformAlong(Numbers& numbers, Ints& shape, size_t axis, int64_t length, bool inverts,
                    bool mirrors) {
  const int64_t given = std::exchange(shape[axis], length);
  const int64_t inner = Volume(shape, axis + 1);
  Numbers result(Volume(shape));
  Numbers line(length);
  Numbers transformed(length);
  Eigen::FFT<double> fft;
  for (int64_t i = 0; i < std::ssize(result) / length; ++i) {
    auto at = [&](int64_t k) {
      return k < given ? numbers[(i / inner * given + k) * inner + i % inner] : 0;
    };
    for (int64_t k = 0; k < length; ++k)
      line[k] = mirrors && 2 * k > length ? std::conj(at(length - k)) : at(k);
    if (length == 1) {
      transformed = line;
    } else if (inverts) {
      fft.inv(transformed, line);
    } else {
      fft.fwd(transformed, line);
    }
    for (int64_t k = 0; k < length; ++k)
      result[(i / inner * length + k) * inner + i % inner] = transformed[k];
  }
  numbers = std::move(result);
}

template <int kAxes, bool kInverts>
Shape FourierShape(ShapeContext& c) {
  const Shape& input = c.shape(0);
  if (!input.has_rank()) return {};
  if (input.rank() < kAxes) return c.Fail("its operand has too few dimensions");
  if (c.operand_count() == 1) return input;
  const Dims lengths = c.Vector(1).value_or(Dims(kAxes));
  if (lengths.size() != kAxes) return c.Fail("it needs a length for each axis");
  Dims dims = DimsOf(input);
  absl::c_copy(lengths, dims.end() - kAxes);
  if (!kInverts && !dims.back().Is(0))
    dims.back() =
        dims.back().is_static() && dims.back().factor() > 0 ? dims.back().factor() / 2 + 1 : Dim();
  return Shape(dims);
}

template <int kAxes, bool kInverts>
absl::Status Fourier(KernelContext& c) {
  const bool is_real = c.operand_count() == 2;
  if (is_real && !kInverts ? !IsFloating(c.dtype(0)) : !IsComplex(c.dtype(0)))
    return c.UnsupportedType();
  Ints shape = c.operand(0).shape();
  Ints lengths = shape;
  if (is_real) absl::c_copy(c.operand(1).ToInts(), lengths.end() - kAxes);
  RETURN_IF_ERROR(c.CheckFits(DType::kC128, lengths));
  if (Volume(shape) == 0 || Volume(lengths) == 0)
    return Unsupported("there is no kernel for an empty signal");
  // A length that is prime takes quadratic time.
  RETURN_IF_ERROR(c.CheckWork({Volume(lengths), *absl::c_max_element(lengths)}));
  Numbers numbers = NumbersOf(c.operand(0));
  for (size_t axis = shape.size() - kAxes; axis < shape.size(); ++axis) {
    const bool mirrors = is_real && kInverts && axis + 1 == shape.size();
    if (shape[axis] < (mirrors ? lengths[axis] / 2 + 1 : lengths[axis]))
      return Invalid("its operand is shorter than fft_length");
    TransformAlong(numbers, shape, axis, lengths[axis], kInverts, mirrors);
  }
  const Tensor whole = Tensor::Of<Complex>(shape, numbers);
  return ReturnNumbers(c, ResultType(c), NumbersOf(Sliced(whole, Ints(shape.size()), c.extents())));
}

constexpr auto kOps = std::to_array<OpDefinition>({
    {"Complex", BroadcastShape, Elementwise, kBinaryElementwise},
    {"Real", SameShape, Elementwise, kUnaryElementwise},
    {"Imag", SameShape, Elementwise, kUnaryElementwise},
    {"Conj", SameShape, Elementwise, kUnaryElementwise},
    {"Angle", SameShape, Elementwise, kUnaryElementwise},
    {"ComplexAbs", SameShape, Elementwise, kUnaryElementwise},
    {"FFT", FourierShape<1, false>, Fourier<1, false>},
    {"IFFT", FourierShape<1, true>, Fourier<1, true>},
    {"RFFT", FourierShape<1, false>, Fourier<1, false>, 0, "fft_length"},
    {"IRFFT", FourierShape<1, true>, Fourier<1, true>, 0, "fft_length"},
    {"FFT2D", FourierShape<2, false>, Fourier<2, false>},
    {"IFFT2D", FourierShape<2, true>, Fourier<2, true>},
    {"RFFT2D", FourierShape<2, false>, Fourier<2, false>, 0, "fft_length"},
    {"IRFFT2D", FourierShape<2, true>, Fourier<2, true>, 0, "fft_length"},
});

}  // namespace

OpFamily ComplexOps() { return kOps; }

Kernel ComplexKernelFor(const KernelContext& c) {
  const bool is_complex = IsComplex(c.dtype(0)) || IsComplex(c.attr("DstT").as_type());
  return is_complex && FunctionOf(c.op()) != nullptr ? Elementwise : nullptr;
}

}  // namespace graphrw::ops
