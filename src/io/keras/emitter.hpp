// What the rules for Keras's layers write ONNX nodes with.
#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "io/keras/config.hpp"
#include "nn/build/architecture.hpp"

namespace neurtran::io::keras {

/// The end of a slice that goes to the end of its axis.
inline constexpr std::int64_t far_end = std::numeric_limits<std::int64_t>::max();

struct Tensor {
  [[nodiscard]] bool is_given() const { return layer >= 0; }

  /// The mask that Keras has attached to it, which may be absent.
  [[nodiscard]] Tensor mask() const { return {mask_layer, mask_rank}; }
  [[nodiscard]] Tensor with_mask(const Tensor& other) const {
    return {layer, rank, is_integer, is_narrow, path, other.layer, other.rank};
  }

  std::int64_t layer = -1;  ///< -1 for an omitted operand.
  std::int64_t rank = 0;    ///< With the samples.
  bool is_integer = false;
  bool is_narrow = false;   ///< Keras holds it in 8 or 16 bits, or without a sign, where arithmetic wraps around.
  std::string_view path{};  // NOLINT(readability-redundant-member-init): that of the `Reference` that passed it on.
  std::int64_t mask_layer = -1;
  std::int64_t mask_rank = 0;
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
  std::set<std::int64_t> unmasked;             ///< The layers whose results have since lost their masks.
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

  /// The variable at `index`, which must have `rank` axes if that is given.
  [[nodiscard]] ConstView variable(std::size_t index, std::optional<std::size_t> rank = {}) const;

  /// The variable after the kernels, if there is one.
  [[nodiscard]] Operand bias(std::string_view operand, std::size_t kernels) const;

  /// A setting that repeats an extent of a weight must agree with it.
  void require_setting(std::string_view key, std::int64_t found) const;

  /// A variable in a `Constant` layer of its own, whose name ends in `suffix`.
  [[nodiscard]] Tensor weight(const Variable& variable, std::string_view suffix) const;

  /// The result has the highest rank among the operands, unless `rank` says otherwise.
  [[nodiscard]] Tensor add(std::string op_type, const std::vector<Operand>& operands, Attributes attributes = {},
                           std::optional<std::int64_t> rank = {}) const;

  /// These do not train.
  [[nodiscard]] Tensor constant(Array values, std::string_view suffix = "") const;
  [[nodiscard]] Tensor constant(double value) const;

  /// To int64, or else to the network's reals.
  [[nodiscard]] Tensor cast(Tensor tensor, DataType type) const;
  [[nodiscard]] Tensor as_real(Tensor tensor) const;
  [[nodiscard]] Tensor truncated(Tensor tensor) const;
  [[nodiscard]] Tensor transposed(Tensor tensor, const Integers& order) const;
  [[nodiscard]] Tensor squeezed(Tensor tensor, std::int64_t axis) const;
  [[nodiscard]] Tensor unsqueezed(Tensor tensor, std::int64_t axis) const;
  [[nodiscard]] Tensor flattened(Tensor tensor) const;
  [[nodiscard]] Tensor sliced(Tensor tensor, std::int64_t axis, std::int64_t start, std::int64_t end,
                              std::int64_t step = 1) const;
  [[nodiscard]] Tensor flipped(Tensor tensor, std::int64_t axis) const {
    return sliced(tensor, axis, -1, -far_end, -1);
  }
  [[nodiscard]] Tensor reduced(std::string op_type, Tensor tensor, const Integers& axes, bool keeps_axes) const;

  /// `a` where the condition is not zero, and else `b`.
  [[nodiscard]] Tensor selected(Tensor condition, Tensor a, Tensor b) const;

  /// An array of that shape, all of whose elements are `number`.
  [[nodiscard]] Tensor filled_like(Tensor tensor, double number) const {
    return selected(constant(0.0), tensor, constant(number));
  }

  /// The extents of the axes from `start` up to `end`, as a vector.
  [[nodiscard]] Tensor extents(Tensor tensor, std::int64_t start, std::int64_t end) const;

  /// With the extents in these vectors, which are `rank` in all.
  [[nodiscard]] Tensor reshaped(Tensor tensor, const Tensors& parts, std::int64_t rank) const;

  Network& network;
  const Node& node;
  std::string name;
  bool is_frozen = false;
  Tensors inputs;
  const Invocation* invocation = nullptr;  ///< For an operation, which has no `inputs` for its constants.
  bool is_inference = false;               ///< It, or a model around it, is called with `training=False`.
  bool is_time_distributed = false;
  bool has_stated_mask = false;  ///< It is called with the argument `mask`.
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
std::span<const Rule> recurrent_rules();
std::span<const Rule> attention_rules();

/// Null if there is none.
const Rule* find_rule(const Node& node);
VariableCount variable_count(const Node& node);

/// Operations are one family, with a table of their own.
bool is_known_operation(const Node& node);
bool is_arithmetic_operation(const Node& node);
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

/// `x` behind a `Dropout` node with these further attributes, unless the call is for inference.
Tensor with_dropout(const Call& call, Tensor x, double rate, Attributes attributes);

/// Applies the dropout of a recurrent layer: to its input `x`, or through the `attributes` of its node.
Tensor with_recurrent_dropout(const Call& call, Tensor x, Attributes& attributes);

/// Refuses the padding "same" for these windows if the file's back end placed it in a way that is not known here.
void require_known_padding(const Call& call, const Integers& spans, const Integers& strides);

/// Applies `softmax` to the input of a Softmax layer, under its mask if it has one.
Tensor masked_softmax(const Call& call, Tensor (*softmax)(const Call&, Tensor));

/// `x` over its length along `axes`, whose square counts as at least `least_square`.
Tensor of_unit_length(const Call& call, Tensor x, const Integers& axes, double least_square);

/// The shape of a tensor, which follows from the nodes so far.
Shape shape_of_tensor(const Call& call, Tensor tensor);

/// Applies any member of the layer that `call` calls.
Tensors convert_member(const Call& call, const Member& member, const Tensors& inputs,
                       const Invocation* invocation = nullptr);

}  // namespace neurtran::io::keras
