// Elements in memory, as Eigen's arrays.
//
// Eigen is compiled for the instructions that every processor of the architecture has, so that a
// folded constant has the same bits on all of them.
#pragma once

#include <Eigen/Core>
#include <cstdint>
#include <type_traits>

namespace graphrw::ops {

template <typename T>
auto ArrayAt(T* elements, int64_t size) {
  using Array = Eigen::Array<std::remove_const_t<T>, Eigen::Dynamic, 1>;
  return Eigen::Map<std::conditional_t<std::is_const_v<T>, const Array, Array>>(elements, size);
}

}  // namespace graphrw::ops
