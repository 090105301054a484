// What differs between processors.
#pragma once

#include <cstdint>
#include <cstring>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace graphrw::ops {

// Element `index` of an array that need not be aligned, as weights in a mapped file are not.
template <typename T>
T Load(const void* array, int64_t index) {
  T value;
  std::memcpy(&value, static_cast<const char*>(array) + index * sizeof(T), sizeof(T));
  return value;
}

#ifdef __x86_64__

// Each of these is a function of its own with `body` inlined, so no code that others share is
// compiled for a processor that the program may not run on. Multiplications and additions are never
// fused (see CMakeLists.txt), so that every processor gives the same bits.
template <typename Body>
[[gnu::target("avx512f"), gnu::flatten]] void RunWithAvx512(Body body) {
  body.template operator()<64>();
}
template <typename Body>
[[gnu::target("avx2"), gnu::flatten]] void RunWithAvx2(Body body) {
  body.template operator()<32>();
}

// Runs `body<bytes in a vector>()`, compiled for the widest vectors that this processor has.
template <typename Body>
void WithWidestVectors(Body body) {
  if (__builtin_cpu_supports("avx512f")) return RunWithAvx512(body);
  if (__builtin_cpu_supports("avx2")) return RunWithAvx2(body);
  body.template operator()<16>();
}

// Runs a loop whose speed is that of memory, for which AVX2 is enough.
template <typename Body>
void Vectorized(Body body) {
  if (__builtin_cpu_supports("avx2")) return RunWithAvx2([=]<int>() { body(); });
  body();
}

// While it lives, this thread takes subnormal numbers for zero, as TensorFlow's threads do.
class FlushSubnormals {
 public:
  FlushSubnormals() : saved_(_mm_getcsr()) { _mm_setcsr(saved_ | kFlushInputsAndResults); }
  FlushSubnormals(const FlushSubnormals&) = delete;
  FlushSubnormals& operator=(const FlushSubnormals&) = delete;
  ~FlushSubnormals() { _mm_setcsr(saved_); }

 private:
  static constexpr unsigned kFlushInputsAndResults = 0x8040;
  unsigned saved_;
};

#else

template <typename Body>
void WithWidestVectors(Body body) {
  body.template operator()<16>();
}
template <typename Body>
void Vectorized(Body body) {
  body();
}
class [[maybe_unused]] FlushSubnormals {};

#endif

}  // namespace graphrw::ops
