// The widest vectors that this processor has.
#pragma once

#include <vector>

#if defined(__AVX512F__)
constexpr int kLanes = 16, kRegisters = 32;
#elif defined(__AVX2__) && defined(__FMA__)
constexpr int kLanes = 8, kRegisters = 16;
#elif defined(__aarch64__)
constexpr int kLanes = 4, kRegisters = 32;
#else
#error "the kernels need a 64-bit ARM processor, or one with AVX2 and FMA"
#endif

typedef float Vector __attribute__((vector_size(kLanes * sizeof(float)), aligned(sizeof(float)), may_alias));

inline Vector& vector_at(float* place) { return *reinterpret_cast<Vector*>(place); }
inline const Vector& vector_at(const float* place) { return *reinterpret_cast<const Vector*>(place); }

using Offsets = std::vector<int>;

inline Offsets evenly_spaced(int count, int step) {
  Offsets offsets(count);
  for (int i = 0; i < count; ++i) offsets[i] = i * step;
  return offsets;
}
