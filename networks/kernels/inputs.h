// The two things that a convolution reads. Each lists an image's fresh patches, and gives it as padded floats.
#pragma once

#ifdef __AVX2__
#include <immintrin.h>
#endif

#include "changes.h"

// Another layer's output.
struct Maps {
  const Layout& layout;
  const float* values;

  void find_fresh(int index, bool is_first, Offsets& fresh) const {
    if (is_first) fresh = evenly_spaced(layout.patches, 1);
    else list_fresh(layout, values + index * layout.image, fresh);
  }

  const float* padded(int index, const Offsets& = {}) const {
    const float* image = values + index * layout.image;
    if (!layout.is_padded()) return image;
    float* room = layout.padded_room();
    for (int y = 0; y < layout.height; ++y) std::copy_n(image + y * layout.line, layout.line, room + layout.line_at(y));
    return room;
  }
};

// Stacks of bytes, and what scales them: a gain, and a mean frame for all of them or one for each.
struct Frames {
  const Layout& layout;
  const uint8_t* values;
  Floats mean;
  float gain;

  void find_fresh(int index, bool is_first, Offsets& fresh) const {
    if (is_first || mean.dimensions()[0] > 1) fresh = evenly_spaced(layout.patches, 1);
    else list_fresh(layout, values + index * layout.image, fresh);
  }

  // Only what the fresh patches cover is filled in.
  const float* padded(int index, const Offsets& fresh) const {
    float* room = layout.padded_room();
    for (auto patch = fresh.begin(); patch != fresh.end();) {
      const int row = *patch / layout.columns, first = row * layout.columns;
      const int left = (*patch - first) * layout.stride - layout.left, top = row * layout.stride - layout.top;
      patch = std::lower_bound(patch, fresh.end(), first + layout.columns);
      const int right = (patch[-1] - first) * layout.stride - layout.left + layout.size;
      const int from = std::max(left, 0) * layout.channels, to = std::min(right, layout.width) * layout.channels;
      scale(index, std::max(top, 0), std::min(top + layout.size, layout.height), from, to, room);
    }
    return room;
  }

 private:
  void scale(int index, int top, int bottom, int from, int to, float* room) const {
    const int line = layout.line, area = layout.height * line;
    const float *own_mean = mean.typed_data() + index % mean.dimensions()[0] * area, factor = gain;
    for (int plane = 0; plane < layout.planes; ++plane) {
      for (int y = top; y < bottom; ++y) {
        const uint8_t* __restrict bytes = values + index * layout.image + plane * area + y * line;
        const float* __restrict means = own_mean + y * line;
        float* __restrict scaled = room + plane * layout.padded_plane + layout.line_at(y);
        int i = from;
#ifdef __AVX2__
        for (; i < to && i + 8 <= line; i += 8) {
          const __m256 eight = _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_cvtsi64_si128(word_at(bytes + i))));
          _mm256_storeu_ps(scaled + i, (eight - _mm256_loadu_ps(means + i)) * factor);
        }
#endif
        for (; i < to; ++i) scaled[i] = (bytes[i] - means[i]) * factor;
      }
    }
  }
};
