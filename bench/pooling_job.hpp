#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

/// One pooling pass and its arrays, as pooling.py describes them.
struct Job {
  std::int64_t rank;
  std::int64_t samples;
  std::int64_t channels;
  std::array<std::int64_t, 3> input_extents;
  std::array<std::int64_t, 3> output_extents;
  std::array<std::int64_t, 3> kernel;
  std::array<std::int64_t, 3> stride;
  std::array<std::int64_t, 3> pad;
  std::int64_t is_max;
  std::int64_t counts_padding;
  std::int64_t channels_last;
  std::int64_t backward;
  std::int64_t element_size;
  void* x;
  void* y;
  void* dy;
  void* dx;

  [[nodiscard]] std::vector<std::int64_t> per_axis(const std::array<std::int64_t, 3>& values) const {
    return {values.begin(), values.begin() + rank};
  }

  /// The shape of an array with the given spatial extents.
  [[nodiscard]] std::vector<std::int64_t> shape(const std::array<std::int64_t, 3>& extents, bool last) const {
    std::vector<std::int64_t> result{samples};
    if (!last) result.push_back(channels);
    for (std::int64_t axis = 0; axis < rank; ++axis) result.push_back(extents[static_cast<std::size_t>(axis)]);
    if (last) result.push_back(channels);
    return result;
  }
};

/// The timed call, with all its set-up done.
using Pass = std::function<void()>;

/// With `blocked`, oneDNN reorders the arrays to and from its own blocked layout. Empty if it cannot do the job.
Pass onednn_pass(const Job& job, bool blocked);
