#include "nn/layers/operands.hpp"

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace neurtran {

Size only_size(const LayerContext& context, std::size_t slot) {
  const Value given = context.need(slot);
  if (product(given.shape()) != 1)
    invalid("its input number ", slot + 1, " must be one number, but has the shape ", given.shape());
  return context.sizes(slot)[0];
}

Value index_operand(const LayerContext& context, std::size_t slot) {
  const Value indices = context.need(slot);
  if (!is_whole(context.element_kind_of(slot))) invalid("its indices must be integers");
  return indices;
}

Value with_element_type(LayerContext& context, Value y, std::optional<std::int64_t> element_type,
                        std::string_view name) {
  if (element_type) context.element_kind = element_kind_for(element_type, name);
  if (is_whole(context.element_kind)) return ops::cast(y, DataType::int64);
  const DataType type = !element_type                  ? context.inputs[0].type()
                        : element_type == onnx_float64 ? DataType::float64
                                                       : context.network_type();
  if (!is_real(type) && !is_index(type)) unsupported(type, " serves only pooling; choose the dtype float32");
  return ops::cast(y, type);
}

}  // namespace neurtran
