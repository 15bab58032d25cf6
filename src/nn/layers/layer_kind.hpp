#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "base/attributes.hpp"
#include "nn/build/layer_context.hpp"
#include "ops/elementwise.hpp"

namespace neurtran {

/// An operand of a layer, named as ONNX names that input. It is the layer's array of that name, or else its attribute
/// of that name, or else the result of the next layer in its `inputs`.
struct Slot {
  enum Role : std::uint8_t {
    data,
    weight,     ///< An array in it trains.
    statistic,  ///< An array in it follows the data, and not a gradient.
    setting,    ///< It decides a shape or holds indices, and keeps its own type.
    own,        ///< An array that only the layer itself can hold. It is not among the operands.
  };

  constexpr Slot(const char* text, Role used_as = data) : name(text), role(used_as) {}

  std::string_view name;
  Role role;
};

using Rules = std::vector<AttributeRule>;

Rules operator+(Rules a, const Rules& b);

/// A kind of layer, named after its ONNX operator if there is one.
struct LayerKind {
  enum Trait : std::uint8_t {
    not_in_onnx = 1,
    takes_any_type = 2,  ///< It serves networks of the types that only store, such as float16.
    moves = 4,           ///< It only moves elements, of which there may be none.
    variadic = 8,
    reads_only_shapes = 16,
    learns_from_batch = 32,    ///< In training, it sums over the samples.
    only_in_checkpoints = 64,  ///< It cannot be exported.
    marks_control = 128,       ///< It starts or ends a branch or a loop.
  };

  [[nodiscard]] bool has(Trait trait) const { return (traits & trait) != 0; }

  std::string_view name;
  Value (*build)(LayerContext&);
  std::vector<Slot> slots;
  Rules rules{};  // NOLINT(readability-redundant-member-init): so that it can be left out.
  unsigned traits = 0;
};

using LayerKinds = std::vector<LayerKind>;

/// In the order of their names.
const LayerKinds& layer_kinds();

/// Ignores case.
const LayerKind* find_layer_kind(std::string_view op_type);

// Each family has a file, with its builders and its rows of the table.
LayerKinds arithmetic_kinds();
LayerKinds activation_kinds();
LayerKinds control_kinds();
LayerKinds expression_kinds();
LayerKinds graph_kinds();
LayerKinds indexing_kinds();
LayerKinds linear_kinds();
LayerKinds normalizing_kinds();
LayerKinds operator_kinds();
LayerKinds pooling_kinds();
LayerKinds quantizing_kinds();
LayerKinds recurrent_kinds();
LayerKinds reducing_kinds();
LayerKinds resizing_kinds();
LayerKinds sequence_kinds();
LayerKinds shaping_kinds();
LayerKinds spatial_kinds();
LayerKinds training_kinds();

/// A layer that is one element-wise function.
template <Function function>
Value build_function(LayerContext& context) {
  return ops::apply(function, context.inputs[0]);
}

/// For the rows: ONNX defines this attribute.
inline constexpr bool in_onnx = true;

/// How many numbers the state of a `Recurrent` layer has for each sample.
std::int64_t state_size(const Attributes& recurrent);

/// The ONNX node at the heart of a `Recurrent` layer, less its size.
Layer onnx_recurrence(const Attributes& recurrent);

/// The axes that an operand of `rank` axes lacks beside one of `full_rank`, in a layer with `per_sample`.
Range missing_axes(Layout layout, std::size_t rank, std::size_t full_rank);

/// For training: ones with the given `chance` and else zeros or, with no chance, numbers that are uniform between 0
/// and 1. A layer tells its draws apart by their `number`.
Value random_numbers(const LayerContext& context, const Shape& shape, std::optional<double> chance,
                     std::int64_t number = 0);

/// The attributes of a sliding window.
Rules window_rules();

}  // namespace neurtran
