#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "nn/build/architecture.hpp"
#include "nn/build/evaluator.hpp"
#include "nn/build/training_context.hpp"
#include "nn/layers/table.hpp"

namespace neurtran {

/// The graph of one network has at most so many primitives.
inline constexpr std::size_t max_nodes = 250'000;

/// What a specialisation is for.
struct Request {
  BatchAxes batch_axes;
  std::vector<Extents>
      samples{};  // NOLINT(readability-redundant-member-init): a `free_extent` in one becomes a formula.
  std::span<const ConstView> arrays{};  // NOLINT(readability-redundant-member-init): those of a call, if there is one.
  bool is_fresh = false;                ///< The layers are to declare their weights.
  bool has_length = false;              ///< The architecture's `length_axes` have `Symbol::length`.
  Purpose purpose = Purpose::prediction;
  Text mixing{};  // NOLINT(readability-redundant-member-init): why an earlier request for the same arrays has failed.
};

/// Builds the layers of an architecture, one after another, into a graph.
class Assembly {
 public:
  Assembly(const Architecture& architecture, const Request& request);

  std::shared_ptr<const Specialization> build();

  /// With those that the layers of a fresh network have declared.
  [[nodiscard]] const std::vector<Weight>& weights() const { return weights_; }

  /// Whether it failed for want of what only a call can give: the values of an input, or the number of a free extent.
  [[nodiscard]] bool needs_call() const { return evaluator_.lacked_values() || sizes_->lacked_number; }

  /// Whether it has reached a limit, so that building it in another way is not worth the time.
  [[nodiscard]] bool is_full() const {
    return builder_.nodes().size() == max_nodes || built_layers_ > max_built_layers;
  }

 private:
  friend class ControlFlow;
  friend class LayerContext;

  /// The layers of an unrolled loop count once for each step.
  static constexpr std::size_t max_built_layers = 250'000;

  struct Operand {
    Value value;
    ElementKind element_kind = ElementKind::reals;
    Layout layout = Layout::channels_first;
    std::size_t channels = 1;
    bool varies = false;                   ///< With the inputs or the weights.
    bool is_measured = false;              ///< It comes from a shape.
    std::vector<Operand> later_results{};  // NOLINT(readability-redundant-member-init): so that it can be left out.
  };

  void build_layers(std::size_t first, std::size_t last);
  void count_layers(std::size_t count);
  void keep_result(std::size_t index, const Operand& result);

  /// The result of an earlier layer, as the layer in hand sees it.
  [[nodiscard]] Operand result_for(std::int64_t source) const;
  [[nodiscard]] Shape shape_of_input(std::size_t index, Symbol rows) const;
  Operand start(std::size_t index, const layers::Input& input);
  Operand build_layer(std::size_t index);

  /// Builds `layer`, which is the one at `index` or a part of that.
  Operand build_with(std::size_t index, const TypedLayer& layer, const std::vector<Operand>& operands);

  /// The operand for any value of the graph.
  Operand operand_of(Value value, ElementKind element_kind);
  [[nodiscard]] Operand later_result(const layers::Result& layer) const;
  [[nodiscard]] Operand own_operand(const TypedLayer& layer, const Origin& origin);
  [[nodiscard]] const Array* constant(const TypedLayer& layer, std::string_view name) const;
  Value declare_weight(std::size_t index, std::string_view name, const Shape& shape, const Start& start);
  void require_samples_apart(std::size_t first_node);
  Value finish_output(const Operand& output);
  void note_positions();
  [[nodiscard]] Values activity_penalties();

  const Architecture& architecture_;
  const Request& request_;
  Specialization result_;
  std::shared_ptr<SizeTable> sizes_ = result_.sizes;
  std::vector<Weight> weights_;
  Builder builder_{max_nodes};
  Evaluator evaluator_{builder_, *sizes_};
  Values inputs_;
  Values weight_values_;
  TrainingContext training_;
  std::vector<Operand> results_;  ///< By layer.
  Values outputs_;
  std::size_t built_layers_ = 0;
  bool has_drawn_ = false;

  /// For the first values of the builder, whether each varies and whether it is measured. `operand_of` extends it.
  std::vector<std::pair<bool, bool>> dependences_;

  /// For each branch that may not be taken, its first layer and its condition. What enters it is cleared unless it is.
  std::vector<std::pair<std::size_t, Value>> guards_;
  Placement placement_;  ///< Of the layer in hand.
};

/// Whether the layer only hands on a value. An imported one lies where that is first used, which may be within a
/// branch.
bool only_hands_on(const TypedLayer& layer);

}  // namespace neurtran
