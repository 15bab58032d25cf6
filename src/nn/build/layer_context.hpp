#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "control/composite.hpp"
#include "nn/build/assembly.hpp"
#include "nn/layers/array_functions.hpp"
#include "ops/elementwise.hpp"
#include "ops/indexing.hpp"
#include "ops/shaping.hpp"

namespace neurtran {

/// What a layer's builder works with. Operands go by the number of their slot.
class LayerContext {
 public:
  struct Typed {
    Value value;
    ElementKind element_kind = ElementKind::reals;
  };

  /// `layer` is the one at `index`, or one that the builder of that applies.
  LayerContext(Assembly& assembly, std::size_t index, const TypedLayer& layer,
               const std::vector<Assembly::Operand>& operands);

  /// An operand that must be there.
  [[nodiscard]] Value need(std::size_t slot) const;
  [[nodiscard]] ElementKind element_kind_of(std::size_t slot) const { return operands_[slot].element_kind; }

  /// Whether an operand depends on the inputs or the weights.
  [[nodiscard]] bool varies(std::size_t slot) const { return operands_[slot].varies; }

  /// Whether an operand depends neither on those, nor on a free extent.
  [[nodiscard]] bool is_constant(std::size_t slot) const { return !varies(slot) && !operands_[slot].is_measured; }

  // The elements of an operand, which must be known before the graph runs. There are none if it is left out.
  [[nodiscard]] Sizes sizes(std::size_t slot) const;
  [[nodiscard]] std::vector<std::int64_t> integers(std::size_t slot) const;
  [[nodiscard]] Shape extents(std::size_t slot) const;

  // Between the length of an axis and a formula, which may hold the number of samples.
  [[nodiscard]] Size size_of(Extent extent) const { return total_size(*assembly_.sizes_, extent); }
  [[nodiscard]] Extent extent_of(Size size) const { return assembly_.evaluator_.extent_of(size); }

  [[nodiscard]] Builder& builder() const { return assembly_.builder_; }

  /// A scalar of the operands' type.
  [[nodiscard]] Value number(Size value) const { return scalar_of(builder(), value, type_); }

  /// A vector.
  [[nodiscard]] Value list(const Sizes& values, DataType type = DataType::int64) const {
    return assembly_.evaluator_.array_of(values, {std::ssize(values)}, type);
  }

  /// The batch that the file's shapes were written for, if it declares one.
  [[nodiscard]] std::optional<std::int64_t> declared_samples() const;

  [[nodiscard]] DataType network_type() const { return assembly_.architecture_.type; }

  /// The operand, which must have this shape. In a fresh network, one that is left out becomes a weight, whose values
  /// follow `start`, or the option that it names.
  Value weight(std::size_t slot, const Shape& shape, const Start& start = Start::bias());

  /// The last axis of `x` times the weight in `slot`, perhaps plus the bias in the next.
  Value dense(Value x, std::size_t slot, std::int64_t outputs, bool has_bias);

  /// The option `name`. Where it is left out, this is the extent `axis` of the weight in `slot`.
  [[nodiscard]] std::int64_t count(std::string_view name, std::optional<std::int64_t> option, std::size_t slot,
                                   std::size_t axis) const;

  /// The option `use_bias`. Where it is left out, this is true if there is a bias, or the network is fresh.
  [[nodiscard]] bool uses_bias(std::size_t slot) const;

  /// The layer's array of this name, if there is one that does not train.
  [[nodiscard]] std::optional<ConstView> constant(std::string_view name) const;

  [[nodiscard]] TrainingContext& training() const { return assembly_.training_; }
  [[nodiscard]] Purpose purpose() const { return training().purpose; }

  /// Ones with the given `chance` and else zeros or, with no chance, numbers that are uniform between 0 and 1. A layer
  /// tells its draws apart by their `number`. The shape must have the samples, if the network does.
  [[nodiscard]] Value random_numbers(const Shape& shape, std::optional<double> chance, std::int64_t number = 0) const;

  /// The same, with the numbers 0, 1 and so on in turn.
  Value next_random_numbers(const Shape& shape, std::optional<double> chance) {
    return random_numbers(shape, chance, draws_++);
  }

  /// Normal numbers of the variance 1, from the next two draws.
  Value normal_numbers(const Shape& shape);

  /// The place among the network's weights of an operand that is one.
  [[nodiscard]] std::optional<std::size_t> place_of_weight(std::size_t slot) const;

  /// `define(operands)`. An export of float32 writes `node` in its place, which must compute the same. Runtimes lack
  /// most nodes in float64, and attributes would be rounded.
  [[nodiscard]] Values as_onnx_node(Layer node, const Values& operands, const ops::Definition& define) const;

  // These serve a layer that is made of other layers.

  /// All the results of a layer that has no arrays of its own. An empty operand is left out.
  [[nodiscard]] std::vector<Typed> apply(const Layer& layer, const std::vector<Typed>& operands) const;

  /// Whether a value depends on the inputs or the weights.
  [[nodiscard]] bool depends_on_data(Value value) const {
    return assembly_.operand_of(value, ElementKind::reals).varies;
  }
  [[nodiscard]] Sizes sizes_in(Value value) const { return assembly_.evaluator_.sizes(value); }
  [[nodiscard]] std::string_view name_of_source(std::size_t slot) const;
  [[nodiscard]] bool is_statistic(std::size_t slot) const;

  /// The place among the weights of an operand that is a statistic, unless that is frozen.
  [[nodiscard]] std::optional<std::size_t> place_of_statistic(std::size_t slot) const;

  /// Fails if a node from this one on mixes the samples.
  void require_samples_apart(std::size_t first_node) const { assembly_.require_samples_apart(first_node); }

  /// Says that the graph predicts rightly only for such numbers of samples.
  void limit_samples(Range counts) const;

  /// Says that the layer has reached a limit, so that it is not built again in another way.
  void give_up() const { assembly_.built_layers_ = Assembly::max_built_layers + 1; }

  /// Notes and gives the axis of the channels of the first operand.
  std::size_t channels_of_input();

  /// Says that the last axis of the output `y` holds its channels, as it does the features of a sequence.
  void put_channels_last(Value y);

  /// For a layer that merges its inputs. A sequence's input has the default layout, so where it meets what a layer has
  /// made of it, the latter decides.
  void merge_layouts();

  Values inputs;  ///< By slot; empty where one is left out. All but the settings have one type.
  Layout layout = Layout::channels_first;

  // These describe the input. A builder changes them to describe its output.
  std::size_t channels = 1;  ///< The axis that holds the channels.
  ElementKind element_kind = ElementKind::reals;
  std::vector<std::pair<Value, ElementKind>> later_results;
  Placement placement;

 private:
  [[nodiscard]] bool is_setting(std::size_t slot) const;
  void give_inputs_one_type();

  Assembly& assembly_;
  std::size_t index_;
  const TypedLayer& layer_;
  const std::vector<Assembly::Operand>& operands_;
  const Assembly::Operand* main_;  ///< The operand whose layout and channels the result inherits.
  DataType type_;
  std::int64_t draws_ = 0;
};

}  // namespace neurtran
