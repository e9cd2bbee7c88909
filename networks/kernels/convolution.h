// A convolution with its bias and rectifier, and their gradients.
#pragma once

#include "inputs.h"
#include "sparse.h"

template <typename Input>
void convolve(ffi::ThreadPool& pool, const Input& input, const float* kernel, const float* bias, float* maps) {
  const Layout& layout = input.layout;
  const int features = layout.features;
  const bool rectified = layout.rectified;
  layout.each_share(pool, [&](int, int first, int end) {
    Offsets fresh, room;
    for (int index = first; index < end; ++index) {
      float* outputs = maps + index * layout.map;
      input.find_fresh(index, index == first, fresh);
      if (int(fresh.size()) < layout.patches) std::copy_n(outputs - layout.map, layout.map, outputs);
      const Gathered patches = layout.gather(input.padded(index, fresh), fresh, room);
      multiply(patches, kernel, features, [=, places = fresh.data()](int i, int feature, Vector sum) {
        sum += vector_at(bias + feature);
        vector_at(outputs + places[i] * features + feature) = rectified ? (sum < 0 ? Vector{} : sum) : sum;
      });
    }
  });
}

// Adds an image's gradient from before the rectifier to `slopes`.
inline void add_unrectified(const Layout& layout, int index, const float* maps, const float* gradient, float* slopes) {
  maps += index * layout.map, gradient += index * layout.map;
  const bool rectified = layout.rectified;
  for (int i = 0, count = layout.map; i < count; i += kLanes) {
    const Vector slope = vector_at(gradient + i);
    vector_at(slopes + i) += rectified ? (vector_at(maps + i) > 0 ? slope : Vector{}) : slope;
  }
}

// Each share of the batch gives a row of the result: the kernel's gradient, and then the bias's.
// Going backward through the images, a patch's gradient adds up until the image in which that patch was fresh.
// There add_products(patches, slopes, sums) takes it, with a row of slopes for each patch.
template <typename Input, typename AddProducts>
void weight_gradient(ffi::ThreadPool& pool, const Input& input, const float* maps, const float* gradient,
                     float* result, const AddProducts& add_products) {
  const Layout& layout = input.layout;
  const int features = layout.features, weights = layout.depth() * features;
  layout.each_share(pool, [&](int share, int first, int end) {
    float *sums = result + int64_t{share} * (weights + features), *owed = scratch<1>(2 * layout.map);
    std::fill_n(sums, weights + features, 0.f);
    std::fill_n(owed, layout.map, 0.f);
    Offsets fresh, room;
    for (int index = end; index-- > first;) {
      add_unrectified(layout, index, maps, gradient, owed);
      input.find_fresh(index, index == first, fresh);
      float *slopes = owed + layout.map, *slope = slopes;
      for (int patch : fresh) {
        for (int feature = 0; feature < features; feature += kLanes, slope += kLanes) {
          Vector& due = vector_at(owed + patch * features + feature);
          vector_at(sums + weights + feature) += vector_at(slope) = due;
          due = Vector{};
        }
      }
      add_products(layout.gather(input.padded(index, fresh), fresh, room), slopes, sums);
    }
  });
}

// The kernel's gradient is (depth, features).
inline void weight_gradient(ffi::ThreadPool& pool, const Frames& frames, const float* maps, const float* gradient,
                            float* result) {
  const int features = frames.layout.features;
  weight_gradient(pool, frames, maps, gradient, result, [=](Gathered patches, const float* slopes, float* sums) {
    multiply(patches.transposed(), slopes, features,
             [=](int input, int feature, Vector sum) { vector_at(sums + input * features + feature) += sum; });
  });
}

// The kernel's gradient is (size, features, a patch's line), and that line is whole vectors.
inline void weight_gradient(ffi::ThreadPool& pool, const Maps& input, const float* maps, const float* gradient,
                            float* result) {
  const Layout& layout = input.layout;
  const int features = layout.features, run = layout.size * layout.channels;
  const Offsets places = evenly_spaced(features, run);
  weight_gradient(pool, input, maps, gradient, result, [&](Gathered patches, const float* slopes, float* sums) {
    thread_local Sparse sparse;
    sparse.take(slopes, features, 1, patches.height, features, patches.rows);
    for (int y = 0; y < layout.size; ++y) {
      sparse.add_product(patches.values + y * layout.padded_line, run, sums + y * features * run, places.data());
    }
  });
}

// Of maps. The kernel comes as (size, features, a patch's line).
inline void input_gradient(ffi::ThreadPool& pool, const Layout& layout, const float* kernel, const float* maps,
                           const float* gradient, float* result) {
  const int features = layout.features, run = layout.size * layout.channels;
  const Offsets weights = evenly_spaced(features, run);
  layout.each_share(pool, [&](int, int first, int end) {
    thread_local Sparse sparse;
    float* slopes = scratch<1>(layout.map);
    for (int index = first; index < end; ++index) {
      std::fill_n(slopes, layout.map, 0.f);
      add_unrectified(layout, index, maps, gradient, slopes);
      sparse.take(slopes, layout.patches, features, features, 1, weights.data());
      float *image = result + index * layout.image, *sums = layout.is_padded() ? layout.padded_room() : image;
      if (sums == image) std::fill_n(image, layout.image, 0.f);
      for (int y = 0; y < layout.size; ++y) {
        sparse.add_product(kernel + y * features * run, run, sums + y * layout.padded_line, layout.starts.data());
      }
      for (int y = 0; sums != image && y < layout.height; ++y) {
        std::copy_n(sums + layout.line_at(y), layout.line, image + y * layout.line);
      }
    }
  });
}
