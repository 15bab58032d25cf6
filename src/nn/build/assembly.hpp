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

/// Of primitives, in the graph of one network.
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
  [[nodiscard]] bool is_full() const { return builder_.nodes().size() == max_nodes; }

 private:
  friend class LayerContext;

  struct Operand {
    Value value;
    ElementKind element_kind = ElementKind::reals;
    Layout layout = Layout::channels_first;
    std::size_t channels = 1;
    bool varies = false;                   ///< With the inputs or the weights.
    bool may_count_samples = false;        ///< It comes from a shape.
    std::vector<Operand> later_results{};  // NOLINT(readability-redundant-member-init): as above.
  };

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
  Placement placement_;           ///< Of the layer in hand.
};

}  // namespace neurtran
