#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

#include "train/trainer.hpp"

namespace neurtran::io {

/// What the caller wants in place of what the file says.
struct Overrides {
  std::optional<DataType> type;
  std::optional<std::int64_t> seed;
  std::int64_t spare_seed = 0;  ///< It serves if neither the caller nor the file has a seed.
  std::optional<std::int64_t> sample_axis = std::nullopt;
  std::vector<std::vector<std::int64_t>> input_shapes;  ///< With the batch. It is empty if none are given.
  bool random_inputs = false;                           ///< Each draw of random numbers becomes a further input.
};

/// Reads a checkpoint, an ONNX file, a Keras model or one of PyTorch, telling which by its contents.
TrainableModel load(const std::filesystem::path& path, const Overrides& overrides);

/// Replaces only a file of the kind that it writes, or an empty one.
void save(const std::filesystem::path& path, const TrainableModel& net,
          const std::vector<std::vector<std::int64_t>>& shapes = {});

/// Refuses a path at which no checkpoint could be written, before hours of training depend on it.
void require_checkpoint_path(const std::filesystem::path& path);

}  // namespace neurtran::io
