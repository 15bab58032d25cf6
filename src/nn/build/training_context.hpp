#pragma once

#include <cstddef>
#include <cstdint>
#include <map>

#include "graph/builder.hpp"

namespace neurtran {

enum class Purpose : std::uint8_t {
  prediction,
  sampling,    ///< As for prediction, but dropout drops, and noise is added.
  training,    ///< Dropout drops, and batch normalisation looks at the batch.
  evaluation,  ///< As for prediction, but the graph also gives the activity penalties, as in training.
  adapting,    ///< As for prediction, but the graph also gives what each `Standardize` layer takes.
  exporting,   ///< As for prediction, but inputs and outputs have their declared axes, and ONNX's operators stay whole.
};

constexpr bool predicts(Purpose purpose) { return purpose == Purpose::prediction || purpose == Purpose::sampling; }
constexpr bool has_noise(Purpose purpose) { return purpose == Purpose::training || purpose == Purpose::sampling; }

/// What the layers that differ in training read and write.
struct TrainingContext {
  Purpose purpose = Purpose::prediction;
  Value keys;     ///< An int64 for each sample, from which its random numbers follow.
  Value samples;  ///< How many there are.

  /// By the place of a statistic among the weights. In training, its new value. In adapting, the input of the layer
  /// whose mean it is, as [samples, cells, features].
  std::map<std::size_t, Value> statistics;
};

}  // namespace neurtran
