#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/attributes.hpp"
#include "nn/build/assembly.hpp"
#include "nn/layers/recipe.hpp"

namespace neurtran {

/// ONNX's number for float64. Its number for float32, `ElementKind::reals`, stands for the network's own type.
inline constexpr std::int64_t onnx_float64 = 11;

/// What a layer's builder works with. Operands go by the number of their slot.
class LayerContext {
 public:
  LayerContext(Assembly& assembly, std::size_t index, const LayerKind& kind,
               const std::vector<Assembly::Operand>& operands);

  [[nodiscard]] Layer& layer() const { return *layer_; }
  [[nodiscard]] Attributes& attributes() const { return layer_->attributes; }

  // An attribute, or else the default.
  [[nodiscard]] double real(std::string_view name, double fallback) const;
  [[nodiscard]] std::int64_t integer(std::string_view name, std::int64_t fallback) const;
  [[nodiscard]] bool flag(std::string_view name, bool fallback = false) const;

  /// The place among `choices` of the attribute's text; 0 if it is left out.
  [[nodiscard]] std::size_t choice(std::string_view name, std::initializer_list<std::string_view> choices) const;

  /// An operand that must be there.
  [[nodiscard]] Value need(std::size_t slot) const;

  [[nodiscard]] ElementKind element_kind_of(std::size_t slot) const { return operands_[slot].element_kind; }

  /// Whether an operand depends on the inputs or the weights.
  [[nodiscard]] bool varies(std::size_t slot) const { return operands_[slot].varies; }

  // The elements of an operand, which must be known before the graph runs. None if it is left out.
  [[nodiscard]] std::vector<double> numbers(std::size_t slot) const;
  [[nodiscard]] std::vector<std::int64_t> integers(std::size_t slot) const;
  [[nodiscard]] Shape extents(std::size_t slot) const;

  /// A scalar of the operands' type.
  [[nodiscard]] Value number(double value) const;

  /// A vector of integers.
  [[nodiscard]] Value list(const std::vector<double>& values) const;

  [[nodiscard]] Value samples() const { return assembly_.evaluator_.samples(); }

  /// The batch that the file's shapes were written for, if it declares one.
  [[nodiscard]] std::optional<std::int64_t> declared_samples() const;

  [[nodiscard]] DataType network_type() const { return assembly_.architecture_.type; }

  /// The operand, which must have these extents. In a fresh network, one that is left out becomes a weight, whose
  /// values follow `start`, or the attribute that it names.
  Value weight(std::size_t slot, const Extents& extents, const Start& start = Start::bias());

  /// The last axis of `x` times the weight in `slot`, perhaps plus the bias in the next.
  Value dense(Value x, std::size_t slot, std::int64_t outputs, bool has_bias);

  /// The attribute `name`, a size of at least 1. Left out, it is the extent `axis` of the weight in `slot`.
  [[nodiscard]] std::int64_t size(const std::string& name, std::size_t slot, std::size_t axis) const;

  /// The attribute `use_bias`. Left out, it is true if there is a bias, or the network is fresh.
  bool use_bias(std::size_t slot);

  /// The layer's array of this name, if there is one that does not train.
  [[nodiscard]] std::optional<ConstView> constant(std::string_view name) const;

  [[nodiscard]] TrainingContext& training() const { return assembly_.training_; }
  [[nodiscard]] std::int64_t number_of_layer() const { return static_cast<std::int64_t>(index_); }

  /// The place among the network's weights of an operand that is one.
  [[nodiscard]] std::optional<std::size_t> place_of_weight(std::size_t slot) const;

  /// What a recipe makes of `operands`.
  [[nodiscard]] Value follow(const Recipe& recipe, const Values& operands) const;

  /// Says that the last axis of the output `y` holds its channels, as it does the features of a sequence.
  void put_channels_last(Value y);

  /// Notes for the export that this layer's shape holds the declared batch, in whose place it has put the samples.
  void note_freed_reshape() const { assembly_.result_.freed_reshapes.push_back(index_); }

  Values inputs;  ///< By slot; empty where one is left out. All but the settings have one type.
  Layout layout = Layout::channels_first;

  // These describe the input. A builder changes them to describe its output.
  std::size_t channels = 1;  ///< The axis that holds the channels.
  ElementKind element_kind = ElementKind::reals;
  std::vector<std::pair<Value, ElementKind>> later_results;
  Placement placement;

 private:
  void give_inputs_one_type();

  Assembly& assembly_;
  std::size_t index_;
  const LayerKind& kind_;
  const std::vector<Assembly::Operand>& operands_;
  Layer* layer_;
  DataType type_ = DataType::float32;
};

/// The attribute that holds one of ONNX's element types; reals if it is left out.
ElementKind read_element_kind(const Attributes& attributes, std::string_view name);

/// `axis`, which counts from the end if it is negative, among the axes of `x` and `extra` more.
std::size_t axis_of(Value x, std::int64_t axis, std::size_t extra = 0);

/// The same for several, each of which may come only once.
std::vector<std::size_t> axes_in(Value x, const std::vector<std::int64_t>& axes, std::size_t extra = 0);

/// Notes in `context` and gives the axis of the channels of its first input.
std::size_t channels_of(LayerContext& context);

/// With its last two axes swapped.
Value transposed(Value x);

/// 1 where `x` is not zero, and else 0.
Value truth_of(Value x);

/// `x` rounded towards zero.
Value truncated(Value x);

/// As `ops::sum`, but it refuses to add up samples, and its bits do not depend on the batch.
Value sum_of_axes(Value x, std::size_t first, std::size_t last);

/// The last axis of `x` times `weights`, which are (outputs, inputs).
Value dense_product(Value x, Value weights);

/// A vector with an entry for each index along `axis` of `x`, in a shape that broadcasts so.
Value along(Value vector, Value x, std::size_t axis);

}  // namespace neurtran
