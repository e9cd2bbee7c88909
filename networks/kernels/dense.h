// A matrix product that keeps a tile of sums in the registers.
#pragma once

#include <algorithm>
#include <cstddef>

#include "vectors.h"

constexpr int kTileRows = 6, kTileVectors = kRegisters / 8;

// A matrix whose entry (i, j) is values[rows[i] + columns[j]]. So an image's patches are one without being copied.
struct Gathered {
  const float* values;
  const int* rows;
  int height;
  const int* columns;
  int width;

  Gathered transposed() const { return {values, columns, width, rows, height}; }
};

template <int kVectors, typename Store>
inline void multiply_tile(const Gathered& a, int row, const float* b, int width, int column, const Store& store) {
  const float* lines[kTileRows];
#pragma GCC unroll 8
  for (int i = 0; i < kTileRows; ++i) lines[i] = a.values + a.rows[std::min(row + i, a.height - 1)];
  Vector sums[kTileRows][kVectors] = {};
  const float* factors = b + column;
#pragma GCC unroll 2
  for (int k = 0; k < a.width; ++k, factors += width) {
    const std::ptrdiff_t offset = a.columns[k];
#pragma GCC unroll 8
    for (int i = 0; i < kTileRows; ++i) {
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) sums[i][v] += lines[i][offset] * vector_at(factors + v * kLanes);
    }
  }
#pragma GCC unroll 8
  for (int i = 0; i < kTileRows; ++i) {
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      if (row + i < a.height) store(row + i, column + v * kLanes, sums[i][v]);
    }
  }
}

// Calls store(row, column, vector) for each vector of a times b, whose width is a multiple of kLanes.
template <int kVectors = kTileVectors, typename Store>
void multiply(const Gathered a, const float* b, int width, const Store store, int column = 0) {
  for (; column + kVectors * kLanes <= width; column += kVectors * kLanes) {
    for (int row = 0; row < a.height; row += kTileRows) multiply_tile<kVectors>(a, row, b, width, column, store);
  }
  if constexpr (kVectors > 1) multiply<kVectors / 2>(a, b, width, store, column);
}
