// A formula as nodes of a graph.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "nn/formula/formula.hpp"
#include "nn/layers/array_functions.hpp"
#include "ops/elementwise.hpp"
#include "ops/indexing.hpp"

namespace neurtran {

Value Formula::evaluate(const Values& operands, Layout layout, std::size_t channels) const {
  const std::size_t rank = std::ranges::max(without_zeros(operands), {}, &Value::rank).rank();
  const std::int64_t from_end =
      std::min<std::int64_t>(-1, static_cast<std::int64_t>(channels) - static_cast<std::int64_t>(rank));
  // A batch with fewer axes keeps its samples first, and a vector without samples lies along the channels.
  const auto aligned = [&](Value x) {
    return has_rows(x.shape()) ? lined_up(x, layout, rank)
           : x.rank() == 1     ? with_unit_axes(x, 1, static_cast<std::size_t>(-from_end - 1))
                               : x;
  };
  Values values;
  const auto value_of = [&](const Instruction& step) -> Value {
    if (step.function == nullptr)
      return step.number ? ops::constant(operands[0].builder(), operands[0].type(), *step.number)
                         : aligned(operands[step.slot]);
    const Value x = values[step.arguments[0]];
    const Value other = values[step.arguments[1]];
    const Instruction& second = steps_[step.arguments[1]];
    const auto channel = static_cast<std::int64_t>(step.number.value_or(0)) - 1;
    switch (step.function->form) {
      case Function::plain: return step.function->of_arrays(x, other);
      case Function::power: return raised(x, other, second.function == nullptr ? second.number : std::nullopt);
      case Function::gradient: return aligned(gradient_of(x, operands[second.slot]));
      case Function::derivative:
        return derivative_of(x, operands[second.slot], layout == Layout::channels_first ? 1 : -1, channel);
      default: break;
    }
    const std::size_t axis = axis_of(x, from_end);
    const Extent count = x.shape()[axis];
    if (step.function->form != Function::component)
      return divided_by(with_unit_axes(sum_of_axes(x, axis, axis + 1), axis),
                        step.function->form == Function::mean ? count : 1);
    if (static_cast<double>(channel) >= count.size().most())
      invalid("there is no component ", channel + 1, " among ", text_of(count), " channels");
    return ops::slice(x, axis, {channel, channel + 1});
  };
  for (const Instruction& step : steps_) values.push_back(value_of(step));
  return values[result_];
}

}  // namespace neurtran
