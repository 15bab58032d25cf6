#include "nn/layers/fourier.hpp"

namespace neurtran {
namespace {

Size transformed_length(Value x, std::size_t axis) {
  if (axis >= x.rank()) invalid("an array of the shape ", x.shape(), " has too few axes");
  return x.shape()[axis].size();
}

ops::FourierSide first_positions(Size count, bool is_complex) { return {{ops::Interval(0, count)}, is_complex}; }

}  // namespace

Complex fourier_transform(const Complex& x, std::size_t axis, bool is_inverse) {
  const Size length = transformed_length(x.real ? x.real : x.imag, axis);
  return ops::fourier(x, {axis, length, is_inverse, first_positions(length, true), first_positions(length, true)});
}

Complex real_fourier_transform(Value x, std::size_t axis) {
  const Size length = transformed_length(x, axis);
  return ops::fourier({x, {}}, {axis, length, false, first_positions(length, false),
                                first_positions(floor_divide(length, 2) + 1, true)});
}

Value inverse_real_fourier_transform(const Complex& x, std::size_t axis, Size length) {
  ops::FourierSide modes = first_positions(floor_divide(length, 2) + 1, true);
  modes.has_twins = true;
  return ops::fourier(x, {axis, length, true, modes, first_positions(length, false)}).real;
}

}  // namespace neurtran
