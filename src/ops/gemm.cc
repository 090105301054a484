// Eigen multiplies matrices of every type but f32. For that type the kernel here is about four
// times as fast, since it picks the widest vectors as it runs, and it still gives the same bits
// everywhere.
#include "ops/gemm.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "ops/arrays.h"
#include "ops/cpu.h"
#include "ops/parallel.h"

namespace graphrw::ops {
namespace {

// A strip of `b` of this depth stays in the first-level cache, and these rows of `a` in the second.
constexpr int64_t kDepthStep = 128;
constexpr int64_t kRowStep = 768;
constexpr int kTileRows = 6;

// Multiplies a tile of kTileRows rows by kVectors vectors at a time, with its sums in registers.
template <typename T, int kVectorBytes>
class Multiplier {
 public:
  static void Run(const ProductSize& size, const MatrixView& a, const MatrixView& b, T* out,
                  int64_t out_stride) {
    alignas(kVectorBytes) std::array<T, kDepthStep * kTileColumns> strip;
    for (int64_t top = 0; top < size.rows; top += kRowStep) {
      const int64_t bottom = std::min(size.rows, top + kRowStep);
      for (int64_t k = 0; k < size.depth; k += kDepthStep) {
        const int64_t depth = std::min(kDepthStep, size.depth - k);
        for (int64_t column = 0; column < size.columns; column += kTileColumns) {
          const int64_t width = std::min<int64_t>(kTileColumns, size.columns - column);
          Pack(From(b, k, column), depth, width, strip.data());
          for (int64_t row = top; row < bottom; row += kTileRows) {
            const Tile tile = {out + row * out_stride + column, out_stride,
                               std::min<int64_t>(kTileRows, bottom - row), width};
            AddToTile(From(a, row, k), strip.data(), depth, tile, /*starts=*/k == 0);
          }
        }
      }
    }
  }

 private:
  using Vector [[gnu::vector_size(kVectorBytes)]] = T;
  static constexpr int kVectors = kVectorBytes == 64 ? 4 : 2;  // AVX-512 has twice the registers.
  static constexpr int kTileColumns = kVectors * kVectorBytes / sizeof(T);

  struct Tile {
    T* start;
    int64_t stride;
    int64_t rows;
    int64_t columns;
  };

  static MatrixView From(MatrixView matrix, int64_t row, int64_t column) {
    matrix.bytes += (row * matrix.row_stride + column * matrix.column_stride) * sizeof(T);
    return matrix;
  }

  static void Pack(const MatrixView& b, int64_t depth, int64_t width, T* strip) {
    for (int64_t k = 0; k < depth; ++k, strip += kTileColumns) {
      const char* row = From(b, k, 0).bytes;
      if (b.column_stride == 1 && width == kTileColumns) {
        std::memcpy(strip, row, kTileColumns * sizeof(T));
        continue;
      }
      for (int64_t j = 0; j < width; ++j) strip[j] = Load<T>(row, j * b.column_stride);
      std::fill(strip + width, strip + kTileColumns, 0);
    }
  }

  // A tile at an edge is worked on as a whole one, in a copy.
  static void AddToTile(const MatrixView& a, const T* strip, int64_t depth, const Tile& tile,
                        bool starts) {
    if (tile.rows == kTileRows && tile.columns == kTileColumns) {
      return AddToWholeTile(a, strip, depth, tile, starts);
    }
    std::array<T, kTileRows* kTileColumns> copy = {};
    for (int64_t i = 0; i < tile.rows && !starts; ++i) {
      std::copy_n(tile.start + i * tile.stride, tile.columns, &copy[i * kTileColumns]);
    }
    AddToWholeTile(a, strip, depth, {copy.data(), kTileColumns, tile.rows, kTileColumns}, starts);
    for (int64_t i = 0; i < tile.rows; ++i) {
      std::copy_n(&copy[i * kTileColumns], tile.columns, tile.start + i * tile.stride);
    }
  }

  static void AddToWholeTile(const MatrixView& a, const T* strip, int64_t depth, const Tile& tile,
                             bool starts) {
    // std::array would drop the attribute that makes Vector a vector.
    Vector sums[kTileRows][kVectors] = {};  // NOLINT(modernize-avoid-c-arrays)
    std::array<const char*, kTileRows> rows;
    auto place = [&](int i, int j) {
      return tile.start + i * tile.stride + j * kTileColumns / kVectors;
    };
#pragma GCC unroll 6
    for (int i = 0; i < kTileRows; ++i) {
      rows[i] = From(a, std::min<int64_t>(i, tile.rows - 1), 0).bytes;
#pragma GCC unroll 4
      for (int j = 0; j < kVectors; ++j) {
        if (!starts) std::memcpy(&sums[i][j], place(i, j), kVectorBytes);
      }
    }
    for (int64_t k = 0; k < depth; ++k) {
      const auto* columns = reinterpret_cast<const Vector*>(strip + k * kTileColumns);
#pragma GCC unroll 6
      for (int i = 0; i < kTileRows; ++i) {
        const T factor = Load<T>(rows[i], k * a.column_stride);
#pragma GCC unroll 4
        for (int j = 0; j < kVectors; ++j) sums[i][j] += columns[j] * factor;
      }
    }
#pragma GCC unroll 6
    for (int i = 0; i < kTileRows; ++i) {
#pragma GCC unroll 4
      for (int j = 0; j < kVectors; ++j) std::memcpy(place(i, j), &sums[i][j], kVectorBytes);
    }
  }
};

// Each thread takes whole strips of columns, which it packs once, or else rows where there are
// many.
void MultiplyFloats(const ProductSize& size, const MatrixView& a, const MatrixView& b, float* out,
                    int64_t out_stride) {
  constexpr int64_t kWidestStrip = 64;
  const bool by_rows = size.rows > std::max(size.columns, kRowStep / 2);
  auto multiply = [&](int64_t first, int64_t end) {
    ProductSize part = size;
    (by_rows ? part.rows : part.columns) = end - first;
    MatrixView left = a;
    MatrixView right = b;
    (by_rows ? left.bytes : right.bytes) +=
        first * (by_rows ? a.row_stride : b.column_stride) * sizeof(float);
    WithWidestVectors([&]<int kBytes>() {
      Multiplier<float, kBytes>::Run(part, left, right, out + first * (by_rows ? out_stride : 1),
                                     out_stride);
    });
  };
  ParallelFor(by_rows ? size.rows : size.columns, by_rows ? kRowStep / 8 : kWidestStrip,
              size.depth * (by_rows ? size.columns : size.rows), multiply);
}

template <typename T>
void MultiplyWithEigen(const ProductSize& size, const MatrixView& a, const MatrixView& b, T* out,
                       int64_t out_stride) {
  using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  auto aligned = [](const MatrixView& view, int64_t rows, int64_t columns) -> Matrix {
    return Matrix::NullaryExpr(rows, columns, [&](int64_t i, int64_t j) {
      return Load<T>(view.bytes, i * view.row_stride + j * view.column_stride);
    });
  };
  Eigen::Map<Matrix, 0, Eigen::OuterStride<>>(out, size.rows, size.columns, out_stride).noalias() =
      aligned(a, size.rows, size.depth) * aligned(b, size.depth, size.columns);
}

}  // namespace

void MultiplyMatrices(DType dtype, const ProductSize& size, const MatrixView& a,
                      const MatrixView& b, void* out, int64_t out_stride) {
  const size_t width = ElementSize(dtype);
  for (int64_t row = 0; size.depth == 0 && row < size.rows; ++row) {
    std::memset(static_cast<char*>(out) + row * out_stride * width, 0, size.columns * width);
  }
  if (dtype == DType::kF32) {
    MultiplyFloats(size, a, b, static_cast<float*>(out), out_stride);
  } else if (dtype == DType::kF64) {
    MultiplyWithEigen(size, a, b, static_cast<double*>(out), out_stride);
  } else {
    MultiplyWithEigen(size, a, b, static_cast<uint64_t*>(out), out_stride);
  }
}

}  // namespace graphrw::ops
