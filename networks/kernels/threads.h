// Sharing work among XLA's threads. How it is cut up never depends on their number, so neither does any result.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <memory>
#include <thread>
#include <vector>

#include "xla/ffi/api/ffi.h"

namespace ffi = xla::ffi;
using Bytes = ffi::Buffer<ffi::U8>;
using Floats = ffi::Buffer<ffi::F32>;
using Result = ffi::ResultBuffer<ffi::F32>;

// Fewer multiplications than this take no longer than waking a thread does.
constexpr int64_t kWorthAThread = 2'000'000;

// Calls work(i) for each i below count. The caller takes part, and never waits for a thread that has not begun.
template <typename Work>
void share_out(xla::ffi::ThreadPool& pool, int count, int64_t multiplications, const Work& work) {
  struct Counts {
    std::atomic<int> taken{0}, done{0};
  };
  auto counts = std::make_shared<Counts>();
  auto take_part = [counts, count, &work] {
    for (int i; (i = counts->taken++) < count; ++counts->done) work(i);
  };
  const int64_t threads = std::min({int64_t{count}, pool.num_threads(), multiplications / kWorthAThread});
  for (int helper = 1; helper < threads; ++helper) pool.Schedule(decltype(take_part)(take_part));
  take_part();
  while (counts->done < count) std::this_thread::yield();
}

// Memory that a thread keeps from one call to the next. Each kUse has its own.
template <int kUse>
float* scratch(std::size_t floats) {
  struct alignas(64) CacheLine {
    float values[16];
  };
  thread_local std::vector<CacheLine> lines;
  lines.resize(std::max(lines.size(), floats / 16 + 1));
  return lines.data()->values;
}
