#include "ops/fourier.hpp"

#include <algorithm>
#include <cmath>
#include <memory>
#include <numbers>

#include "ops/shaping.hpp"

namespace neurtran::ops {
namespace {

Text description_of(const FourierSide& side) {
  Text text = Text::of(side.is_complex ? "complex" : "real", side.has_twins ? " twins" : "");
  for (const Interval& place : side.places) text << " " << text_of(place.begin) << ":" << text_of(place.end);
  return text;
}

/// A result for each of `count` operands or results, of which the last may be zero.
Values listed(const Complex& x, std::size_t count) { return part_of({x.real, x.imag}, 0, count); }

}  // namespace

Size FourierSide::count() const {
  Size total;
  for (const Interval& place : places) total = total + place.size();
  return total;
}

std::vector<std::int64_t> FourierSide::positions() const {
  std::vector<std::int64_t> all;
  for (const Interval& place : places) {
    const Range range = place.fixed();
    for (std::int64_t position = range.begin; position < range.end; ++position) all.push_back(position);
  }
  return all;
}

bool FourierForm::is_fixed() const {
  return length.is_number() && std::ranges::all_of(from.places, &Interval::is_fixed) &&
         std::ranges::all_of(to.places, &Interval::is_fixed);
}

Text Fourier::signature() const {
  return Text::of(form.is_inverse ? "inverse " : "", "fourier ", form.axis, " of ", text_of(form.length), " from ",
                  description_of(form.from), " to ", description_of(form.to));
}

std::vector<TensorType> Fourier::output_types(const Values& inputs) const {
  const Value x = inputs[0];
  if (!is_real(x.type())) invalid("a Fourier transform takes float32 or float64, but got ", x.type());
  if (x.tensor_type() != inputs.back().tensor_type()) {
    invalid("a real part of ", x.type(), " of shape ", x.shape(), " cannot have an imaginary part of ",
            inputs.back().type(), " of shape ", inputs.back().shape());
  }
  if (form.length.most() < 1) invalid("a Fourier transform needs a length of at least 1");
  if (form.length.least() > max_fourier_length)
    unsupported("a Fourier transform can have a length of at most 2^24, but this one has ", text_of(form.length));
  if (form.axis >= x.rank()) invalid("an array of the shape ", x.shape(), " has too few axes");
  if (!may_be_equal(x.shape()[form.axis].size(), form.from.count())) {
    invalid("this Fourier transform of the length ", text_of(form.length), " takes ", text_of(form.from.count()),
            " entries along axis ", AxisNumber{form.axis, x.rank()}, ", but got the shape ", x.shape());
  }
  std::vector<TensorType> types(static_cast<std::size_t>(form.to.parts()), x.tensor_type());
  for (TensorType& type : types) type.shape[form.axis] = form.to.count();
  return types;
}

Values Fourier::linearize_all(const Values& /*inputs*/, const Values& outputs, const Values& tangents) const {
  return listed(fourier(complex_of(tangents), form), outputs.size());
}

Values Fourier::transpose_all(const Values& inputs, const std::vector<bool>& /*is_linear*/,
                              const Values& cotangents) const {
  const FourierForm adjoint{form.axis, form.length, !form.is_inverse, form.to, form.from};
  Values results = listed(fourier(complex_of(cotangents), adjoint), inputs.size());
  for (Value& result : results) result = reshape(result, inputs[0].shape());  // A formula may have another form.
  return results;
}

Complex fourier(const Complex& x, FourierForm form) {
  if (!x.real && !x.imag) return {};
  form.from.is_complex = static_cast<bool>(x.imag);
  const Values operands = parts_of({x.real ? x.real : zeros_like(x.imag), x.imag});
  return complex_of(operands[0].builder().apply(std::make_shared<Fourier>(std::move(form)), operands));
}

std::complex<double> root_of_unity(std::int64_t power, std::int64_t length, bool is_inverse) {
  // The angle is a number of right angles, and at most half of one more or less.
  const std::int64_t quarters = (8 * (power % length) + length) / (2 * length);
  const std::int64_t rest = 4 * (power % length) - quarters * length;
  const double angle = std::numbers::pi / 2 * (static_cast<double>(rest) / static_cast<double>(length));
  std::complex<double> root(std::cos(angle), std::sin(angle));
  for (std::int64_t turn = 0; turn < quarters; ++turn) root = {-root.imag(), root.real()};
  return is_inverse ? root : std::conj(root);
}

std::vector<std::int64_t> radices_of(std::int64_t length) {
  std::vector<std::int64_t> radices;
  for (const std::int64_t radix : {7, 5, 4, 3, 2}) {
    for (; length % radix == 0; length /= radix) radices.push_back(radix);
  }
  if (length != 1) radices.clear();
  return radices;
}

}  // namespace neurtran::ops
