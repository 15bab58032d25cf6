// Pairs the arrays that a network wants with those of a file, by their names.
#pragma once

#include <cstddef>
#include <vector>

#include "io/weights/named_arrays.hpp"
#include "io/weights/wanted.hpp"
#include "neurtran/weight_options.hpp"
#include "nn/model/model.hpp"

namespace neurtran::io::weights {

struct Match {
  const Wanted* wanted;
  const FileArray* found;
  std::size_t layer;
  bool is_renamed = false;     ///< The user's map has led to it.
  bool is_transposed = false;  ///< The user's map says so.
};

/// `layers` has the forms of each layer. An array that is missing is an error, and so is one that is left over and
/// looks like a weight.
std::vector<Match> match_names(const std::vector<std::vector<Form>>& layers, const NamedArrays& file,
                               const WeightOptions& options);

/// All the arrays of `model`, with the file's values in those that it has.
StoredWeights filled(const Model& model, const NamedArrays& file, const WeightOptions& options);

/// The first few of `texts`, with commas between, and how many more there are.
Text shortened(const std::vector<Text>& texts);

}  // namespace neurtran::io::weights
