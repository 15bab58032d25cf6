#include "io/input_shapes.hpp"

#include <algorithm>

#include "base/attributes.hpp"
#include "base/error.hpp"

namespace neurtran::io {

void declare_input_shapes(std::span<Layer> layers, const std::vector<std::vector<std::int64_t>>& shapes) {
  if (shapes.empty()) return;
  const auto count = std::ranges::count(layers, "Input", &Layer::op_type);
  if (count != std::ssize(shapes))
    invalid("input_shapes has ", shapes.size(), " shapes, but the model has ", count, " inputs");
  std::int64_t place = 0;
  for (Layer& layer : layers) {
    if (layer.op_type != "Input") continue;
    const std::vector<std::int64_t>& shape = shapes[static_cast<std::size_t>(place)];
    if (read_flag(layer.attributes, "any_shape").value_or(false)) {
      layer.attributes.erase("any_shape");
      layer.set("whole_shape", shape);
    } else if (read_integer_list(layer.attributes, "whole_shape") != shape) {
      invalid("input ", Position{place},
              " declares a shape of its own, which input_shapes cannot change; to free an extent, export the model "
              "with that axis dynamic");
    }
    ++place;
  }
}

}  // namespace neurtran::io
