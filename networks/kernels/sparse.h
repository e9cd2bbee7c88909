// Matrix products that skip zeros. Most of what comes out of a rectifier is zero, and so is most of its gradient.
#pragma once

#include "vectors.h"

class Sparse {
 public:
  // Takes the matrix whose entry (i, j) is values[i * down + j * across].
  // In a product, column j meets the other matrix's row that starts at meets[j].
  void take(const float* values, int height, int down, int width, int across, const int* meets) {
    if (terms_.size() < std::size_t(height) * width) terms_.resize(std::size_t(height) * width);
    ends_.resize(height);
    Term* end = terms_.data();
    for (int i = 0; i < height; ++i) {
      const float* value = values + std::ptrdiff_t{i} * down;
#pragma GCC unroll 8
      for (int j = 0; j < width; ++j, value += across) {
        unsigned bits;
        __builtin_memcpy(&bits, value, sizeof bits);
        *end = {bits, meets[j]};
        end += bits << 1 != 0;  // a branch would be mispredicted all the time
      }
      ends_[i] = end;
    }
  }

  // Adds row i of this times `other` to the `width` floats at sums + places[i]. The width is a multiple of kLanes.
  template <int kVectors = 12>
  void add_product(const float* other, int width, float* sums, const int* places) const {
    // Two runs of 8 vectors are faster than 12 and 4.
    for (; width >= kVectors * kLanes && (kVectors < 12 || width != 16 * kLanes); width -= kVectors * kLanes) {
      add_columns<kVectors>(other, sums, places);
      other += kVectors * kLanes, sums += kVectors * kLanes;
    }
    constexpr int kFewer = kVectors > 8 ? 8 : kVectors > 2 ? kVectors - 2 : 1;
    if constexpr (kVectors > 1) add_product<kFewer>(other, width, sums, places);
  }

 private:
  struct Term {
    unsigned bits;  // a float's, which are quicker to compare
    int offset;
  };
  std::vector<Term> terms_;
  std::vector<const Term*> ends_;

  template <int kVectors>
  void add_columns(const float* other, float* sums, const int* places) const {
    const Term* term = terms_.data();
    for (const Term* end : ends_) {
      float* place = sums + *places++;
      if (term == end) continue;
      Vector totals[kVectors];
#pragma GCC unroll 12
      for (int v = 0; v < kVectors; ++v) totals[v] = vector_at(place + v * kLanes);
      for (; term < end; ++term) {
        float factor;
        __builtin_memcpy(&factor, &term->bits, sizeof factor);
        const float* row = other + term->offset;
#pragma GCC unroll 12
        for (int v = 0; v < kVectors; ++v) totals[v] += factor * vector_at(row + v * kLanes);
      }
#pragma GCC unroll 12
      for (int v = 0; v < kVectors; ++v) vector_at(place + v * kLanes) = totals[v];
    }
  }
};
