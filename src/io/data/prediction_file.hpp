#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "io/data/file_series.hpp"

namespace neurtran::io {

/// An output of a network, and how to write it.
struct Prediction {
  std::string name;
  Extents sample;
  DataType type;
  std::vector<Provenance::Variable> variables;  ///< If they do not make up the sample, one is called like the output.
  std::shared_ptr<const FileSeries> like;       ///< If there is one, they are its parts.
  std::vector<std::string> names;               ///< Other names for them, or none.
};

/// Fills an array of float64 for each output, with a row for each of these positions. Those that it leaves are NaNs.
using Predictor = std::function<void(Range positions, std::span<const View> outputs)>;

/// Writes NetCDF on the grid of `samples`, atomically and a part at a time.
void write_predictions(const std::filesystem::path& path, const FileSeries& samples, std::vector<Prediction> outputs,
                       const Predictor& predict);

}  // namespace neurtran::io
