#include "ops/matmul.hpp"

#include "ops/shaping.hpp"

namespace neurtran::ops {

std::vector<TensorType> Matmul::output_types(const Values& inputs) const {
  const Shape& a = inputs[0].shape();
  const Shape& b = inputs[1].shape();
  const std::size_t batch = a.size() - 2;
  if (inputs[0].type() != inputs[1].type() || a.size() < 2 || a.size() != b.size() ||
      axes_of(a, 0, batch) != axes_of(b, 0, batch) || !may_be_equal(a.back().size(), b[batch].size())) {
    invalid("cannot multiply matrices of ", inputs[0].type(), " of shape ", a, " by ", inputs[1].type(), " of shape ",
            b);
  }
  return {{inputs[0].type(), join(axes_of(a, 0, batch), {a[batch].size(), b.back().size()})}};
}

Value Matmul::transpose(const Values& inputs, std::size_t which, Value cotangent) const {
  const Value other = move_axis(inputs[1 - which], cotangent.rank() - 1, cotangent.rank() - 2);
  return which == 0 ? matmul(cotangent, other) : matmul(other, cotangent);
}

}  // namespace neurtran::ops
