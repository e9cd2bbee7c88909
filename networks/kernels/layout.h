// Where a convolution's numbers lie. It works on one image at a time, which stays in the cache.
#pragma once

#include "dense.h"
#include "threads.h"

struct Options {
  int32_t size, stride, top, bottom, left, right, shares;
  bool rectified;
};

// Images are (batch, planes, height, width, channels), and their maps are (batch, rows, columns, features).
struct Layout : Options {
  int batch, planes, height, width, channels, rows, columns, features;
  int line, padded_line, padded_plane, patches;
  // The numbers in one image, and in its maps.
  int64_t image, map;
  // In a padded image: where each patch starts, and where each weight's input lies from there.
  Offsets starts, inputs;

  Layout(Options options, ffi::Span<const int64_t> images, ffi::Span<const int64_t> maps) : Options(options) {
    batch = images[0], planes = images[1], height = images[2], width = images[3], channels = images[4];
    rows = maps[1], columns = maps[2], features = maps[3], patches = rows * columns;
    line = width * channels, padded_line = (left + width + right) * channels;
    padded_plane = (top + height + bottom) * padded_line;
    image = planes * height * line, map = patches * features;
    for (int row = 0; row < rows; ++row)
      for (int column = 0; column < columns; ++column)
        starts.push_back((row * padded_line + column * channels) * stride);
    for (int y = 0; y < size; ++y)
      for (int x = 0; x < size; ++x)
        for (int plane = 0; plane < planes; ++plane)
          for (int channel = 0; channel < channels; ++channel)
            inputs.push_back(plane * padded_plane + y * padded_line + x * channels + channel);
  }

  int depth() const { return inputs.size(); }
  bool is_padded() const { return padded_plane != height * line; }
  int line_at(int y) const { return (top + y) * padded_line + left * channels; }

  // Room for a padded image, with blank margins.
  float* padded_room() const {
    float* room = scratch<0>(planes * padded_plane);
    if (is_padded()) std::fill_n(room, planes * padded_plane, 0.f);
    return room;
  }

  // Some of a padded image's patches, as the rows of a matrix. `room` holds their offsets.
  Gathered gather(const float* padded, const Offsets& chosen, Offsets& room) const {
    room.clear();
    for (int patch : chosen) room.push_back(starts[patch]);
    return {padded, room.data(), int(room.size()), inputs.data(), depth()};
  }

  // Calls work(share, first, end) for each share of the batch.
  template <typename Work>
  void each_share(ffi::ThreadPool& pool, const Work& work) const {
    share_out(pool, shares, batch * map * depth(),
              [&](int64_t share) { work(share, batch * share / shares, batch * (share + 1) / shares); });
  }
};
