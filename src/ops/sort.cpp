#include "ops/sort.hpp"

namespace neurtran::ops {

Text ArgSort::signature() const {
  return Text::of("argsort ", axis, is_descending ? " descending" : " ascending", " first ", text_of(count));
}

std::vector<TensorType> ArgSort::output_types(const Values& inputs) const {
  const Value x = inputs[0];
  if (!is_real(x.type()) && x.type() != DataType::int64) invalid("a sort takes reals or int64, but got ", x.type());
  if (axis >= x.rank()) invalid("an array of the shape ", x.shape(), " has too few axes");
  if (count.has_symbol()) refuse_formula(count);
  if (count.most() < 0 || (count - x.shape()[axis].size()).least() > 0) {
    invalid("cannot take the ", text_of(count), is_descending ? " largest" : " smallest", " entries of axis ",
            AxisNumber{axis, x.rank()}, " of the shape ", x.shape());
  }
  Shape shape = x.shape();
  shape[axis] = count;
  return {{DataType::int64, shape}};
}

}  // namespace neurtran::ops
