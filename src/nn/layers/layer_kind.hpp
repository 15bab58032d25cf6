#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "base/attributes.hpp"
#include "nn/layers/typed_layer.hpp"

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

  std::string_view name;
  Role role = data;
  std::optional<AttributeRule::Kind> attribute = std::nullopt;  ///< The kind of the attribute that may stand for it.
};

/// The slot of a layer with an activation that holds the slopes of "prelu".
inline constexpr std::string_view slope_slot = "activation_slope";

/// A row of the table of layers, named after its ONNX operator if there is one.
struct LayerKind {
  enum Trait : std::uint16_t {
    not_in_onnx = 1U << 0U,
    takes_any_type = 1U << 1U,  ///< Its operands keep their types, also those that only store, such as float16.
    keeps_integers = 1U << 2U,  ///< Without this, integers reach its builder as float64.
    moves = 1U << 3U,           ///< It only moves elements.
    rearranges = 1U << 4U,      ///< The axes of its result mean something else than those of its input.
    elementwise = 1U << 5U,
    variadic = 1U << 6U,
    reads_only_shapes = 1U << 7U,
    passes_no_gradient = 1U << 8U,
    learns_from_batch = 1U << 9U,     ///< In training, it sums over the samples.
    takes_one_batch = 1U << 10U,      ///< In a new network, only its first operand can have samples.
    makes_field = 1U << 11U,          ///< Its result has channels and spatial axes.
    needs_features_last = 1U << 12U,  ///< In a new network, it takes no field with the channels first.
    marks_control = 1U << 13U,        ///< It starts or ends a branch or a loop.
  };

  [[nodiscard]] bool has(Trait trait) const { return (traits & trait) != 0; }

  /// A layer of this kind, which points into `attributes`.
  [[nodiscard]] std::unique_ptr<TypedLayer> parsed(const Attributes& attributes) const;

  std::string_view name;
  std::unique_ptr<TypedLayer> (*make)(std::size_t variant);
  std::size_t variant;  ///< Its place among the operators that share a struct.
  std::vector<Slot> slots;
  unsigned traits;
  std::vector<AttributeRule> rules{};  // NOLINT(readability-redundant-member-init): the rows leave it out.
};

template <class Kind>
std::unique_ptr<TypedLayer> create([[maybe_unused]] std::size_t variant) {
  auto layer = std::make_unique<Kind>();
  if constexpr (requires { Kind::names; }) layer->op = static_cast<Kind::Operator>(variant);
  return layer;
}

/// The rows as they are generated, without their rules.
std::vector<LayerKind> table_rows();

/// The complete rows, in the order of their names.
const std::vector<LayerKind>& layer_kinds();

/// Ignores case.
const LayerKind* find_layer_kind(std::string_view op_type);

}  // namespace neurtran
