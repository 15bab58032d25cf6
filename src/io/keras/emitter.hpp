// What the rules for Keras's layers write ONNX nodes with.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "io/keras/config.hpp"
#include "nn/build/architecture.hpp"

namespace neurtran::io::keras {

struct Tensor {
  std::int64_t layer = -1;  ///< -1 for an omitted operand.
  std::int64_t rank = 0;    ///< With the samples.
  bool is_integer = false;
  bool is_narrow = false;   ///< Keras holds it in 8 or 16 bits, or without a sign, where arithmetic wraps around.
  std::string_view path{};  // NOLINT(readability-redundant-member-init): that of the `Reference` that passed it on.
};

using Tensors = std::vector<Tensor>;

/// A variable of a Keras layer, as the operand with this name in ONNX.
struct Variable {
  std::string_view operand;
  ConstView values;
  std::string_view role{};  // NOLINT(readability-redundant-member-init): "kernel" has the setting `kernel_constraint`.
};

using Operand = std::variant<Tensor, Variable>;

/// The network so far.
struct Network {
  Release release;
  bool is_frozen = false;           ///< The outermost model is.
  bool has_channels_first = false;  ///< Some layer of the model states this `data_format`.
  bool has_channels_last = false;
  std::int64_t shape_queries = 0;  ///< How often the layers so far were assembled to learn a shape.
  std::vector<Layer> layers;
  StoredWeights stored;
  std::int64_t constant_count = 0;             ///< Numbers, which each call of a layer makes again.
  std::map<const void*, std::int64_t> shared;  ///< The layer that holds each variable that several calls use.
};

/// One call of a Keras layer. The nodes that it adds all have its name.
struct Call {
  /// A setting of the layer.
  Json operator[](std::string_view key) const { return unwrapped(node.config[key]); }

  [[nodiscard]] const Release& release() const { return network.release; }

  /// The call of a layer within this one.
  [[nodiscard]] Call inner(const Node& member, std::string member_name, Tensors member_inputs) const;

  /// The one input.
  [[nodiscard]] Tensor x() const;

  /// The same, which must have samples, channels and the layer's spatial axes.
  [[nodiscard]] Tensor field() const;
  [[nodiscard]] bool is_channels_last() const;
  [[nodiscard]] std::string layout() const { return is_channels_last() ? "channels_last" : "channels_first"; }

  /// A setting with a positive number for each spatial axis, or one for all.
  [[nodiscard]] Integers per_axis(const Json& setting) const;

  /// The result has the highest rank among the operands, unless `rank` says otherwise.
  [[nodiscard]] Tensor add(std::string op_type, const std::vector<Operand>& operands, Attributes attributes = {},
                           std::optional<std::int64_t> rank = {}) const;

  /// These do not train.
  [[nodiscard]] Tensor constant(Array values, std::string_view suffix = "") const;
  [[nodiscard]] Tensor constant(double value) const;

  [[nodiscard]] Tensor as_real(Tensor tensor) const;
  [[nodiscard]] Tensor truncated(Tensor tensor) const;
  [[nodiscard]] Tensor transposed(Tensor tensor, const Integers& order) const;
  [[nodiscard]] Tensor squeezed(Tensor tensor, std::int64_t axis) const;
  [[nodiscard]] Tensor unsqueezed(Tensor tensor, std::int64_t axis) const;
  [[nodiscard]] Tensor flattened(Tensor tensor) const;

  Network& network;
  const Node& node;
  std::string name;
  bool is_frozen = false;
  Tensors inputs;
  const Invocation* invocation = nullptr;  ///< For an operation, which has no `inputs` for its constants.
  bool is_inference = false;               ///< It, or a model around it, is called with `training=False`.
  bool is_time_distributed = false;
};

/// The axis, counted from the front. It cannot be that of the samples.
std::int64_t axis_in(Tensor tensor, std::int64_t axis);

/// Those that a setting names, in their order; the last one if it is absent.
Integers axes_in(Tensor tensor, const Json& setting);

/// The order that moves `axes` to the end, and the one that undoes an order.
Integers order_ending_in(Tensor tensor, const Integers& axes);
Integers inverse(const Integers& order);

/// How many variables a layer has. Keras lists those that can train first.
struct VariableCount {
  std::size_t trainable = 0;
  std::size_t fixed = 0;
};

/// How a kind of `Node` becomes ONNX.
struct Rule {
  std::string_view kind;
  Tensors (*convert)(const Call&);
  VariableCount (*count)(const Json& config) = nullptr;
};

std::span<const Rule> weighted_rules();
std::span<const Rule> shaping_rules();
std::span<const Rule> activation_rules();
std::span<const Rule> noise_rules();

/// Null if there is none.
const Rule* find_rule(const Node& node);
VariableCount variable_count(const Node& node);

/// Operations are one family, with a table of their own.
bool is_known_operation(const Node& node);
Tensors convert_operation(const Call& call);

/// What to call an activation that has no rule; empty if it has one. Null is the linear one.
std::string unknown_activation(const Json& activation, const Release& release);
Tensor activated(const Call& call, const Json& activation, Tensor x);

/// Adds an activation to the attributes of a recurrent node.
void add_gate_activation(const Call& call, const Json& activation, std::string_view fallback, Attributes& attributes);

/// Adds the regulariser and the constraint of a variable to the `attributes` of the layer that holds it in `slot`.
/// `user` is the node that takes it as an operand.
void add_weight_rules(const Call& call, const Layer& user, const Variable& variable, const std::string& slot,
                      Attributes& attributes);

/// The `results` of a layer, under its activity regulariser if it has one.
Tensors with_activity_penalty(const Call& call, Tensors results);

/// Applies the dropout of a recurrent layer: to its input `x`, or through the `attributes` of its node.
Tensor with_recurrent_dropout(const Call& call, Tensor x, Attributes& attributes);

/// Refuses the padding "same" for these windows if the file's back end placed it in a way that is not known here.
void require_known_padding(const Call& call, const Integers& spans, const Integers& strides);

/// Applies a recurrent layer. With `is_backward_half`, its sequence comes reversed, as Bidirectional merges it.
Tensors convert_recurrent(const Call& call, bool is_backward_half);

/// Applies any member of the layer that `call` calls.
Tensors convert_member(const Call& call, const Member& member, const Tensors& inputs,
                       const Invocation* invocation = nullptr);

}  // namespace neurtran::io::keras
