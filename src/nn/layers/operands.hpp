// How builders read the operands and options that several kinds of layers have.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "nn/build/layer_context.hpp"

namespace neurtran {

/// An operand that must be one number, which is known before the graph runs.
Size only_size(const LayerContext& context, std::size_t slot);

/// An operand that must hold integers.
Value index_operand(const LayerContext& context, std::size_t slot);

/// `y` as the layer's result of one of ONNX's element types, which the option `name` holds. Without one, the result has
/// the type of the first operand.
Value with_element_type(LayerContext& context, Value y, std::optional<std::int64_t> element_type,
                        std::string_view name);

}  // namespace neurtran
