#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "graph/builder.hpp"
#include "nn/build/architecture.hpp"
#include "nn/build/evaluator.hpp"

namespace neurtran {

class LayerContext;
struct LayerKind;

/// The graph of one network has at most so many primitives.
inline constexpr std::size_t max_nodes = 250'000;

/// For each input, the axis of its samples, if it has one.
using SampleAxes = std::vector<std::optional<std::size_t>>;

/// What a specialisation is for.
struct Request {
  SampleAxes sample_axes;
  std::vector<Extents> samples{};       // NOLINT(readability-redundant-member-init): so that it can be left out.
  std::span<const ConstView> arrays{};  // NOLINT(readability-redundant-member-init): those of a call, if there is one.
  bool is_fresh = false;                ///< The layers are to declare their weights.
  Purpose purpose = Purpose::prediction;
};

/// Builds the layers of an architecture, one after another, into a graph.
class Assembly {
 public:
  Assembly(const Architecture& architecture, const Request& request);

  std::shared_ptr<const Specialization> build();

  /// Hands over the attributes that the layers have spelled out, and the weights that they have declared.
  void update(Architecture& architecture);

  [[nodiscard]] const std::vector<Weight>& weights() const { return weights_; }

  /// Whether it failed because a shape depends on the values of an input.
  [[nodiscard]] bool needs_values() const { return evaluator_.lacked_values(); }

  /// Whether it has reached `max_nodes`, so that another reading of the inputs is not worth the time.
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
    bool may_count_samples = false;        ///< It comes from a shape.
    std::vector<Operand> later_results{};  // NOLINT(readability-redundant-member-init): as above.
  };

  void build_layers(std::size_t first, std::size_t last);
  void count_layers(std::size_t count);
  void keep_result(std::size_t index, const Operand& result);

  /// The result of an earlier layer, as the layer in hand sees it.
  [[nodiscard]] Operand result_for(std::int64_t source) const;

  Operand start(std::size_t index);
  Operand build_layer(std::size_t index);
  [[nodiscard]] Operand own_operand(std::size_t index, const LayerKind& kind, std::string_view name);
  [[nodiscard]] std::vector<Operand> operands_of(std::size_t index, const LayerKind& kind);
  [[nodiscard]] const Array* constant(std::size_t index, std::string_view name) const;
  Value declare_parameter(std::size_t index);
  void check_new_nodes(std::size_t first);
  Value finish_output(const Operand& output);
  void note_positions();

  const Architecture& architecture_;
  const Request& request_;
  std::vector<Layer> layers_;
  std::vector<Weight> weights_;
  Specialization result_;
  Builder builder_{max_nodes};
  Evaluator evaluator_;
  Values inputs_;
  Values weight_values_;
  TrainingContext training_;
  std::vector<Operand> results_;  ///< By layer.
  Values outputs_;
  std::size_t built_layers_ = 0;

  /// For each branch that may not be taken, its first layer and its condition. What enters it is cleared unless it is.
  std::vector<std::pair<std::size_t, Value>> guards_;
  Placement placement_;  ///< Of the layer in hand.
};

}  // namespace neurtran
