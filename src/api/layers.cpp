// What the generated constructors call, and the constructors that the table of layers cannot describe.

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "base/attributes.hpp"
#include "neurtran/layers.hpp"
#include "neurtran/pooling.hpp"

namespace neurtran {

std::vector<std::int64_t> PerAxis::for_axes(std::size_t rank) const {
  if (values.size() != 1 && values.size() != rank)
    invalid("a kernel in ", rank, "-D needs one number, or one for each axis, but has ", values.size());
  return values.size() == rank ? values : std::vector(rank, values[0]);
}

std::int64_t detail::batch_axis(std::int64_t axis_of_sample) {
  return axis_of_sample < 0 ? axis_of_sample : checked_product(1, axis_of_sample) + 1;
}

std::int64_t detail::first_of_last(std::int64_t axis_count) {
  if (axis_count < 1) invalid("axis_count must be at least 1, but is ", axis_count);
  return -axis_count;
}

Layer onnx_pool(std::string op_type, const std::vector<std::pair<std::string, std::string>>& attributes,
                const std::vector<std::string>& initializers) {
  Layer layer{std::move(op_type)};
  for (const auto& [name, text] : attributes) add_once(layer.attributes, name, text);
  std::string names;
  for (const std::string& name : initializers) names += (names.empty() ? "" : ", ") + name;
  return initializers.empty() ? layer : layer.set("initializers", names);
}
Layer quantized_pool(Layer pooling, const QuantizationOptions& options) {
  if (options.y_scale) pooling.set("y_scale", *options.y_scale);
  if (options.y_zero_point) pooling.set("y_zero_point", *options.y_zero_point);
  return pooling.set("x_scale", options.x_scale).set("x_zero_point", options.x_zero_point);
}

}  // namespace neurtran
