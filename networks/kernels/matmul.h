// A dense layer's products, whose left side has come out of a rectifier.
#pragma once

#include "sparse.h"
#include "threads.h"

constexpr int kRowsAtOnce = 32, kDepthAtOnce = 96;

// The result is (shares, height, width), and the product is the sum of the shares.
inline void matmul(ffi::ThreadPool& pool, bool transposed, Floats a, Floats b, Result result) {
  const int shares = result->dimensions()[0], height = result->dimensions()[1], width = result->dimensions()[2];
  const int depth = b.dimensions()[0], down = transposed ? 1 : depth, across = transposed ? height : 1;
  const Offsets rows = evenly_spaced(std::max(kRowsAtOnce, kDepthAtOnce), width);
  const int blocks = (height + kRowsAtOnce - 1) / kRowsAtOnce;
  share_out(pool, blocks * shares, int64_t{height} * depth * width, [&](int index) {
    const int64_t share = index % shares, top = index / shares * kRowsAtOnce, end = depth * (share + 1) / shares;
    const int count = std::min<int>(kRowsAtOnce, height - top);
    float* sums = result->typed_data() + (share * height + top) * width;
    std::fill_n(sums, count * width, 0.f);
    thread_local Sparse block;
    for (int64_t left = depth * share / shares; left < end; left += kDepthAtOnce) {
      const float* corner = a.typed_data() + top * down + left * across;
      block.take(corner, count, down, std::min<int>(kDepthAtOnce, end - left), across, rows.data());
      block.add_product(b.typed_data() + left * width, width, sums, rows.data());
    }
  });
}
