#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "neurtran/description.hpp"
#include "nn/build/batch_axes.hpp"
#include "nn/build/specialization.hpp"
#include "nn/build/training_context.hpp"
#include "nn/layers/initializers.hpp"
#include "nn/layers/typed_layer.hpp"

namespace neurtran {

inline constexpr std::size_t max_layers = 100'000;
inline constexpr std::size_t max_inputs_and_outputs = 128;

/// Which lengths of a sequence a graph is to serve.
enum class Lengths : std::uint8_t {
  exact,
  any,               ///< Every length, if the layers allow that.
  any_short_enough,  ///< The same, but a sequence whose derivatives must be recomputed gets a graph of its own.
};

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
                                                                 Purpose purpose = Purpose::prediction,
                                                                 Lengths lengths = Lengths::exact) const;

  /// A new graph like `base`, with whose formulas the caller may compute. It fails, saying why, if there is no base.
  [[nodiscard]] std::shared_ptr<const Specialization> symbolic(Purpose purpose) const;

  [[nodiscard]] const TypedLayer& layer(std::size_t index) const { return *typed[index]; }
  [[nodiscard]] std::string_view name_of_layer(std::size_t index) const { return layer(index).name.value_or(""); }
  /// Whether an input declares no shape, and takes that of each call.
  [[nodiscard]] bool takes_any_shape(std::size_t input) const;
  [[nodiscard]] bool takes_any_shape() const;

  [[nodiscard]] bool is_frozen(const Weight& weight) const { return layer(weight.layer).frozen; }
  [[nodiscard]] bool trains(const Weight& weight) const { return !weight.is_statistic && !is_frozen(weight); }

  std::vector<Layer> layers;                       ///< As a checkpoint stores them, each with its name.
  std::vector<std::unique_ptr<TypedLayer>> typed;  ///< The same, parsed.
  DataType type;
  std::vector<Weight> weights;  ///< In the order of their layers, as are the constants.
  std::int64_t parameter_count = 0;
  std::int64_t value_count = 0;  ///< With the statistics.
  std::vector<Constant> constants;

  std::vector<Extents> declared;  ///< The shape of each input, with the axis of samples if it has one.
  std::vector<std::vector<std::string>> axis_names;  ///< Of the same axes. A name may be empty.
  std::vector<std::string> input_names;
  std::vector<std::string> output_names;

  /// Where the samples lie. The later entries serve calls for which the first fails.
  std::vector<BatchAxes> batch_axes;
  Text mixing;  ///< Why the samples cannot lie along the first axis that was considered, if they cannot.

  /// The graph for the declared shapes, with formulas for the free extents. It is null if a layer needs their numbers,
  /// or the values of an input. Threads share it, so nothing may compute with its formulas.
  std::shared_ptr<const Specialization> base;
  bool is_fixed = false;  ///< No extent but that of the batch is free, so `base` can run.

  /// For each input, the declared axes along which a loop goes. It is empty if there are none.
  std::vector<AxisSet> length_axes;
};

/// The place of a layer's array among `arrays`, which are weights or constants.
template <class Arrays>
std::optional<std::size_t> find_array(const Arrays& arrays, std::size_t layer, std::string_view name) {
  const auto own = std::ranges::equal_range(arrays, layer, {}, &Arrays::value_type::layer);
  const auto found = std::ranges::find(own, name, &Arrays::value_type::name);
  return found == own.end() ? std::nullopt : std::optional(static_cast<std::size_t>(found - arrays.begin()));
}

}  // namespace neurtran
