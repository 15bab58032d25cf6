// ONNX's losses for classes.
#include <cstddef>
#include <cstdint>

#include "nn/build/layer_context.hpp"
#include "nn/layers/operands.hpp"
#include "nn/layers/selection.hpp"

namespace neurtran::layers {

Value ClassLoss::build(LayerContext& context) const {
  Value scores = context.inputs[0];
  Value classes = index_operand(context, 1);
  if (scores.rank() < 2 || !ops::shared_shape(classes.shape(), join({scores.shape()[0]}, axes_of(scores.shape(), 2))))
    invalid("the classes, of the shape ", classes.shape(), ", do not suit scores of the shape ", scores.shape());
  if (op == Operator::softmax_cross_entropy_loss) {
    scores = softmax_along(scores, 1, true);
    context.later_results = {{scores, ElementKind::reals}};
  }
  Value counts = ops::broadcast(context.number(1), 0, classes.shape());
  if (ignore_index) {
    const Value ignored = constant_array(context.builder(), {&*ignore_index, DataType::int64, {}}, DataType::int64);
    const Value is_kept = 1 - ops::apply(Function::equal, classes, ignored);
    classes = classes * is_kept;
    counts = ops::cast(is_kept, scores.type());
  }
  const Value picked = elements_along(context, scores, 1, with_unit_axes(classes, 1)).gathered();
  Value losses = ops::apply(Function::gate, -ops::reshape(picked, classes.shape()), counts);
  if (const Value weights = context.inputs[2]) {
    if (!ops::shared_shape(weights.shape(), {scores.shape()[1]}))
      invalid("it needs a weight for each class of ", scores.shape(), ", but got the shape ", weights.shape());
    counts = counts * ops::gather(weights, 0, classes);
    losses = losses * counts;
  }
  if (reduction == Reduction::none) return losses;
  const Value total = sum_of_axes(losses, 0, losses.rank());
  return reduction == Reduction::sum ? total : total / sum_of_axes(counts, 0, counts.rank());
}

}  // namespace neurtran::layers
