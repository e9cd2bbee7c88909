// Most of a game's screen is the same from one image of a batch to the next, and so is most of each layer's map.
// A patch is fresh if it differs from the one in the same place of the image before. Only those need multiplying.
#pragma once

#include <cstring>

#include "layout.h"

inline uint64_t word_at(const void* place) {
  uint64_t word;
  std::memcpy(&word, place, sizeof word);
  return word;
}

// Sets marks[i] if pixel i differs, of `count` pixels with `size` bytes each.
inline void mark_changes(const uint8_t* now, const uint8_t* before, int count, int size, uint8_t* __restrict marks) {
  if (size == 1) {
    for (int i = 0; i < count; ++i) marks[i] |= now[i] ^ before[i];
    return;
  }
  for (int i = 0; i < count; ++i, now += size, before += size) {
    uint64_t any = 0;
    int byte = 0;
    for (; byte + 8 <= size; byte += 8) any |= word_at(now + byte) ^ word_at(before + byte);
    for (; byte < size; ++byte) any |= now[byte] ^ before[byte];
    marks[i] |= any != 0;
  }
}

// The numbers of an image's fresh patches, in order.
template <typename Value>
void list_fresh(const Layout& layout, const Value* image, Offsets& fresh) {
  const int width = layout.left + layout.width + layout.right, size = layout.size, stride = layout.stride;
  const int area = (layout.top + layout.height + layout.bottom) * width, lines = layout.is_padded() ? 1 : layout.height;
  uint8_t *marks = reinterpret_cast<uint8_t*>(scratch<2>(area + width)), *band = marks + area + 8;
  std::fill_n(marks, area, 0);
  for (int plane = 0; plane < layout.planes; ++plane) {
    for (int y = 0; y < layout.height; y += lines) {
      const Value *now = image + (plane * layout.height + y) * layout.line, *before = now - layout.image;
      mark_changes(reinterpret_cast<const uint8_t*>(now), reinterpret_cast<const uint8_t*>(before),
                   lines * layout.width, layout.channels * sizeof(Value), marks + (layout.top + y) * width + layout.left);
    }
  }
  fresh.resize(layout.patches);
  int count = 0;
  for (int row = 0; row < layout.rows; ++row) {
    // Eight marks at a time. Those that are read beyond a line or a patch are shifted away.
    uint64_t in_row = 0;
    for (int x = 0; x < width; x += 8) {
      uint64_t any = 0;
      for (int y = 0; y < size; ++y) any |= word_at(marks + (row * stride + y) * width + x);
      std::memcpy(band + x, &any, sizeof any);
      in_row |= any << 8 * std::max(0, x + 8 - width);
    }
    if (!in_row) continue;
    for (int column = 0, columns = layout.columns; column < columns; ++column) {
      uint64_t any = 0;
      for (int x = 0; x < size; x += 8) any |= word_at(band + column * stride + x) << 8 * std::max(0, x + 8 - size);
      fresh[count] = row * columns + column;
      count += any != 0;
    }
  }
  fresh.resize(count);
}
