#include "transform/factor_fourier.hpp"

#include <algorithm>
#include <cmath>
#include <complex>
#include <memory>
#include <numbers>
#include <span>
#include <vector>

#include "ops/convolution.hpp"
#include "ops/elementwise.hpp"
#include "ops/matmul.hpp"
#include "ops/shaping.hpp"

namespace neurtran {
namespace {

using ComplexNumbers = std::vector<std::complex<double>>;
using ops::FourierForm;
using ops::FourierSide;

template <class Body>
Complex for_each_part(const Complex& x, const Body& body) {
  return {body(x.real), x.imag ? body(x.imag) : Value()};
}

Value real_table(Value like, const std::vector<double>& numbers, const Extents& extents) {
  const auto array = std::make_shared<Array>(Array::from({numbers.data(), span_of(extents)}, like.type()));
  return ops::literal(like.builder(), array);
}

Complex complex_table(Value like, const ComplexNumbers& numbers, const Extents& extents) {
  std::vector<double> real;
  std::vector<double> imag;
  for (const std::complex<double> number : numbers) {
    real.push_back(number.real());
    imag.push_back(number.imag());
  }
  return {real_table(like, real, extents), real_table(like, imag, extents)};
}

/// `factors` has the axes of `x` between its first and its last.
Complex times_table(const Complex& x, const Complex& factors) {
  const Complex w = for_each_part(factors, [&](Value part) {
    return ops::repeated({part, AxisSet().set(0).set(x.real.rank() - 1)}, x.real.shape());
  });
  if (!x.imag) return {x.real * w.real, x.real * w.imag};
  return {x.real * w.real - x.imag * w.imag, x.real * w.imag + x.imag * w.real};
}

Value at_places(Value x, std::size_t axis, const FourierSide& side) {
  Values parts;
  for (const ops::Interval& place : side.places) parts.push_back(ops::slice(x, axis, place));
  return ops::concatenate(parts, axis);
}

/// As int64.
Value positions_of(Builder& builder, const FourierSide& side) {
  Values parts;
  for (const ops::Interval& place : side.places)
    parts.push_back(ops::iota(builder, place.size()) + ops::measure(builder, place.begin));
  return ops::concatenate(parts, 0);
}

Value with_twins_doubled(Value x, std::size_t axis, const FourierSide& side, Size length) {
  if (!side.has_twins) return x;
  const Value twice = 2 * positions_of(x.builder(), side);
  const auto is = [&](Size size) { return ops::apply(Function::equal, twice, ops::measure(x.builder(), size)); };
  const Value weights = ops::reshape(ops::cast(2 - is(0) - is(length), x.type()), {x.shape()[axis]});
  return x * ops::repeated({weights, AxisSet().set().reset(axis)}, x.shape());
}

/// The real matrix from the `inputs` to the `outputs` of a transform, which count its parts: 0 is the real one.
Value fixed_matrix(const FourierForm& form, Range outputs, Range inputs, Value like) {
  const std::int64_t length = form.length.fixed();
  const auto weight = [&](const FourierSide& side, std::int64_t position) {
    return side.has_twins && position != 0 && 2 * position != length ? 2.0 : 1.0;
  };
  const std::vector<std::int64_t> rows = form.to.positions();
  const std::vector<std::int64_t> columns = form.from.positions();
  std::vector<double> entries;
  for (std::int64_t to = outputs.begin; to < outputs.end; ++to) {
    for (const std::int64_t row : rows) {
      for (std::int64_t from = inputs.begin; from < inputs.end; ++from) {
        for (const std::int64_t column : columns) {
          const std::complex<double> root = ops::root_of_unity(row * column, length, form.is_inverse);
          const double part = to == from ? root.real() : to > from ? root.imag() : -root.imag();
          entries.push_back(weight(form.to, row) * weight(form.from, column) * part);
        }
      }
    }
  }
  return real_table(like, entries, {outputs.size() * std::ssize(rows), inputs.size() * std::ssize(columns)});
}

/// The same as nodes, which compute it once the extents are known.
Value free_matrix(const FourierForm& form, Range outputs, Range inputs, Value like) {
  Builder& builder = like.builder();
  const Value length = ops::measure(builder, form.length);
  const Value powers =
      ops::reshape(positions_of(builder, form.to), {form.to.count(), 1}) * positions_of(builder, form.from);
  const Value angles = (form.is_inverse ? 2 : -2) * std::numbers::pi *
                       ops::cast(ops::apply(Function::remainder, powers, length), DataType::float64) /
                       ops::cast(length, DataType::float64);
  Values rows;
  for (std::int64_t to = outputs.begin; to < outputs.end; ++to) {
    Values blocks;
    for (std::int64_t from = inputs.begin; from < inputs.end; ++from) {
      const Value part = ops::apply(to == from ? Function::cos : Function::sin, angles);
      const Value block = ops::cast(to < from ? -part : part, like.type());
      blocks.push_back(
          with_twins_doubled(with_twins_doubled(block, 0, form.to, form.length), 1, form.from, form.length));
    }
    rows.push_back(ops::concatenate(blocks, 1));
  }
  return ops::concatenate(rows, 0);
}

Value matrix_along(Value matrix, Value x, std::size_t axis) {
  constexpr std::int64_t fewest_columns = 8;  // Fewer would leave most of a vector empty.
  const Extent outer = product(x.shape(), 0, axis);
  const Extent inner = product(x.shape(), axis + 1);
  const Extent count = matrix.shape()[1];
  if (inner.is_fixed() && inner.factor >= fewest_columns) {
    Shape shape = x.shape();
    shape[axis] = matrix.shape()[0];
    return ops::reshape(ops::matmul(ops::broadcast(matrix, 0, {outer}), ops::reshape(x, {outer, count, inner})), shape);
  }
  const std::size_t last = x.rank() - 1;
  const Value lines = ops::move_axis(x, axis, last);
  const Shape others = axes_of(lines.shape(), 0, last);
  const Value y = ops::convolve(ops::reshape(lines, {product(others), count}), matrix, {});
  return ops::move_axis(ops::reshape(y, join(others, {matrix.shape()[0]})), last, axis);
}

FourierForm whole_form(std::size_t axis, std::int64_t length, bool is_inverse, bool gives_complex = true) {
  const ops::Interval all(0, length);
  return {axis, length, is_inverse, {{all}}, {{all}, gives_complex}};
}

/// The largest one that is no more than the square root.
std::int64_t middle_divisor(std::int64_t length) {
  std::int64_t best = 1;
  for (std::int64_t divisor = 2; divisor * divisor <= length; ++divisor) best = length % divisor == 0 ? divisor : best;
  return best;
}

/// Cooley and Tukey's split, along the middle one of three axes: the line is a matrix of `rows` rows, whose columns are
/// transformed first.
Complex by_splitting(const Complex& x, std::int64_t rows, bool is_inverse, bool gives_complex) {
  const Shape shape = x.real.shape();
  const std::int64_t columns = shape[1].fixed() / rows;
  ComplexNumbers twiddles;
  for (std::int64_t i = 0; i < rows * columns; ++i)
    twiddles.push_back(ops::root_of_unity(i / columns * (i % columns), rows * columns, is_inverse));
  Complex z = for_each_part(x, [&](Value part) { return ops::reshape(part, {shape[0], rows, columns, shape[2]}); });
  z = factor_fourier(z, whole_form(1, rows, is_inverse));
  z = times_table(z, complex_table(x.real, twiddles, {rows, columns}));
  z = factor_fourier(z, whole_form(2, columns, is_inverse, gives_complex));
  return for_each_part(z, [&](Value part) { return ops::reshape(ops::move_axis(part, 2, 1), shape); });
}

/// The forward transform in float64, for a table whose length has the given radices.
ComplexNumbers spectrum_of(ComplexNumbers x, std::span<const std::int64_t> radices) {
  const std::size_t length = x.size();
  ComplexNumbers roots;
  while (roots.size() < length) roots.push_back(ops::root_of_unity(std::ssize(roots), std::ssize(x), false));
  ComplexNumbers next(length);
  for (std::size_t done = 1; const std::int64_t radix : radices) {
    const std::size_t joined = done * static_cast<std::size_t>(radix);
    for (std::size_t i = 0; i < length; ++i) {
      next[i] = 0;
      for (std::size_t r = 0; r * done < joined; ++r)
        next[i] +=
            x[(i / joined + r * (length / joined)) * done + i % done] * roots[r * i % joined * (length / joined)];
    }
    std::swap(x, next);
    done = joined;
  }
  return x;
}

/// Bluestein's method, along the middle one of three axes. Since `2 j k = j^2 + k^2 - (k - j)^2`, the transform is a
/// convolution with a chirp, which transforms of a more convenient length compute.
Complex by_chirps(const Complex& x, bool is_inverse) {
  const std::int64_t length = x.real.shape()[1].fixed();
  std::int64_t room = round_up(2 * length - 1, 4);
  while (ops::radices_of(room).empty()) room += 4;
  ComplexNumbers chirp;
  ComplexNumbers filter(static_cast<std::size_t>(room));
  for (std::int64_t j = 0; j < length; ++j) {
    filter[static_cast<std::size_t>(j)] = filter[static_cast<std::size_t>((room - j) % room)] =
        std::conj(chirp.emplace_back(ops::root_of_unity(j * j, 2 * length, is_inverse))) / static_cast<double>(room);
  }
  const Complex chirps = complex_table(x.real, chirp, {length});
  FourierForm forth = whole_form(1, room, false);
  FourierForm back = whole_form(1, room, true);
  forth.from.places = back.to.places = {ops::Interval(0, length)};
  const Complex spectrum = factor_fourier(times_table(x, chirps), forth);
  const Complex response = complex_table(x.real, spectrum_of(filter, ops::radices_of(room)), {room});
  return times_table(factor_fourier(times_table(spectrum, response), back), chirps);
}

bool is_kernel_length(std::int64_t length, DataType type) {
  return length <= ops::longest_fourier_kernel(type) && !ops::radices_of(length).empty();
}

/// Whether a transform has so few inputs or outputs that a product with its matrix is the quickest way.
bool is_best_as_product(const FourierForm& form, DataType type) {
  const std::int64_t length = form.length.fixed();
  const std::int64_t entries = form.from.count().fixed() * form.to.count().fixed();
  const std::int64_t parts = form.from.parts() * form.to.parts();
  // A fast transform takes about as long as this many multiply-adds for each `n log2(n)`.
  const double price = is_kernel_length(length, type)    ? (parts == 4 ? 10 : 6)
                       : ops::radices_of(length).empty() ? 64
                                                         : 24;
  const double size = form.length.number();
  return length == 1 ||
         (entries <= largest_fourier_matrix && static_cast<double>(entries * parts) <= price * size * std::log2(size));
}

}  // namespace

bool has_fourier_kernel(const FourierForm& form, DataType type) {
  return !is_best_as_product(form, type) && is_kernel_length(form.length.fixed(), type);
}

Complex fourier_by_product(const Complex& x, const FourierForm& form) {
  const auto matrix = form.is_fixed() ? fixed_matrix : free_matrix;
  const Values inputs = ops::parts_of(x);
  const Size count = form.to.count();
  Values outputs;
  // The parts of the smaller side are joined, so that each product passes once over one part of the larger side.
  if (count.most() > form.from.count().most()) {
    const Value both = ops::concatenate(inputs, form.axis);
    for (std::int64_t to = 0; to < form.to.parts(); ++to)
      outputs.push_back(matrix_along(matrix(form, {to, to + 1}, {0, std::ssize(inputs)}, both), both, form.axis));
    return ops::complex_of(outputs);
  }
  Values terms;
  for (const Value input : inputs) {
    const Range part{std::ssize(terms), std::ssize(terms) + 1};
    terms.push_back(matrix_along(matrix(form, {0, form.to.parts()}, part, input), input, form.axis));
  }
  const Value both = ops::add_up(terms);
  for (std::int64_t to = 0; to < form.to.parts(); ++to)
    outputs.push_back(ops::slice(both, form.axis, {to * count, (to + 1) * count}));
  return ops::complex_of(outputs);
}

Complex factor_fourier(const Complex& x, FourierForm form) {
  form.from.is_complex = static_cast<bool>(x.imag);
  if (has_fourier_kernel(form, x.real.type())) return ops::fourier(x, form);
  if (is_best_as_product(form, x.real.type())) return fourier_by_product(x, form);
  const Complex whole = whole_input(x, form);
  const Shape shape = whole.real.shape();
  const Complex lines = for_each_part(whole, [&](Value part) {
    return ops::reshape(part, {product(shape, 0, form.axis), form.length, product(shape, form.axis + 1)});
  });
  const std::int64_t rows = middle_divisor(form.length.fixed());
  const Complex y =
      rows > 1 ? by_splitting(lines, rows, form.is_inverse, form.to.is_complex) : by_chirps(lines, form.is_inverse);
  return kept_output(for_each_part(y, [&](Value part) { return ops::reshape(part, shape); }), form);
}

Complex whole_input(const Complex& x, const FourierForm& form) {
  return for_each_part(x, [&](Value part) {
    const Value weighted = with_twins_doubled(part, form.axis, form.from, form.length);
    Values pieces;
    for (Size done; const ops::Interval& place : form.from.places) {
      const Value piece =
          form.from.places.size() == 1 ? weighted : ops::slice(weighted, form.axis, {done, done + place.size()});
      pieces.push_back(ops::padded(piece, form.axis, place, form.length));
      done = done + place.size();
    }
    return ops::add_up(pieces);
  });
}

Complex kept_output(const Complex& y, const FourierForm& form) {
  return for_each_part({y.real, form.to.is_complex ? y.imag : Value()}, [&](Value part) {
    return with_twins_doubled(at_places(part, form.axis, form.to), form.axis, form.to, form.length);
  });
}

}  // namespace neurtran
