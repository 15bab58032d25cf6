#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "neurtran/description.hpp"
#include "nn/build/specialization.hpp"
#include "nn/build/training_context.hpp"
#include "nn/layers/initializers.hpp"

namespace neurtran {

inline constexpr std::size_t max_layers = 100'000;
inline constexpr std::size_t max_inputs_and_outputs = 128;

/// An extent that may differ from call to call.
inline constexpr std::int64_t free_extent = -1;

/// An array of a layer that training changes, and its place in the flat buffer of values.
struct Weight {
  std::size_t layer;
  std::string name;  ///< That of the ONNX operator's input, such as "W".
  Extents extents;
  std::int64_t offset = 0;
  Start start = Start::bias();  ///< In a fresh network.
  bool is_statistic = false;    ///< It follows the data, and lies behind the parameters.
};

/// An array of a layer that does not train.
struct Constant {
  std::size_t layer;
  std::string name;
  Array values;
};

/// For each layer, the weights and constants that a file holds for it. Empty if the file holds none at all.
using StoredWeights = std::vector<std::map<std::string, Array, std::less<>>>;

/// Everything about a network but the values of its weights.
struct Architecture {
  /// Checks the layers, as far as that can be done before a call. `stored` supplies the sizes that attributes leave
  /// out, and must then fit the layers exactly.
  Architecture(std::vector<Layer> description, DataType element_type, const StoredWeights& stored);

  /// The graph for these arrays, one for each input.
  [[nodiscard]] std::shared_ptr<const Specialization> specialize(std::span<const ConstView> arrays,
                                                                 Purpose purpose = Purpose::prediction) const;

  [[nodiscard]] std::string_view name_of_layer(std::size_t index) const;
  [[nodiscard]] bool is_frozen(const Weight& weight) const;
  [[nodiscard]] bool trains(const Weight& weight) const { return !weight.is_statistic && !is_frozen(weight); }

  /// The layer that holds the weights and constants that layer `index` uses: itself, or that of its `weights_of`.
  [[nodiscard]] std::size_t holder_of(std::size_t index) const;

  std::vector<Layer> layers;  ///< With their attributes checked and spelled out.
  DataType type;
  std::vector<Weight> weights;  ///< In the order of their layers, as are the constants.
  std::int64_t parameter_count = 0;
  std::int64_t value_count = 0;  ///< With the statistics.
  std::vector<Constant> constants;

  std::vector<Extents> declared;  ///< The shape of each input, with the axis of samples if it has one.
  std::vector<std::string> input_names;
  std::vector<std::string> output_names;

  /// The graph for the declared shapes, with a guess for any free extents. Null if no guess suits the layers.
  std::shared_ptr<const Specialization> base;
  bool is_fixed = false;  ///< `base` serves every call.
};

/// The numbers of the layers whose results layer `index` takes; -1 stands for an operand that is left out.
std::vector<std::int64_t> sources_of(const std::vector<Layer>& layers, std::size_t index);

/// Where an operand of a layer comes from.
struct Origin {
  std::string_view slot;
  std::int64_t layer;  ///< -1 if the layer itself holds the operand, as an array or an attribute, or it is left out.
};

/// One for each slot of the layer's kind, and for each further input that it takes.
std::vector<Origin> origins_of(const Architecture& architecture, std::size_t index);

/// The place of a layer's array among `arrays`, which are weights or constants.
template <class Arrays>
std::optional<std::size_t> find_array(const Arrays& arrays, std::size_t layer, std::string_view name) {
  const auto own = std::ranges::equal_range(arrays, layer, {}, &Arrays::value_type::layer);
  const auto found = std::ranges::find(own, name, &Arrays::value_type::name);
  return found == own.end() ? std::nullopt : std::optional(static_cast<std::size_t>(found - arrays.begin()));
}

}  // namespace neurtran
