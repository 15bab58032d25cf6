#include "split/fixed_sums.hpp"

#include <array>
#include <bit>
#include <limits>

#include "ops/elementwise.hpp"
#include "ops/indexing.hpp"
#include "ops/pooling.hpp"
#include "ops/shaping.hpp"

namespace neurtran {
namespace {

/// From `(outer, count, inner)` to `(outer, inner)`.
///
/// Adding a large number and subtracting it again rounds a term to a multiple of half that number's last bit. If the
/// number is four times what all the terms could add up to, every partial sum of those multiples is exact.
Value exact_sum_in(Value terms, const SharedTerms& shared) {
  constexpr int wide_digits = std::numeric_limits<double>::digits;
  const auto number = [&](double value) { return ops::constant(terms.builder(), DataType::float64, value); };
  const auto join = [&](Value x, Communicator::Reduction how) { return shared.join ? shared.join(x, how) : x; };
  const auto for_each_term = [&](Value x) { return ops::broadcast(x, 1, {terms.shape()[1]}); };
  const Shape sums{terms.shape()[0], terms.shape()[2]};
  const auto count_bits = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(shared.count)));
  const double headroom = 4 * static_cast<double>(shared.count);
  const int digits = terms.type() == DataType::float32 ? std::numeric_limits<float>::digits : wide_digits;
  const std::int64_t levels = ceil_divide(digits + count_bits, wide_digits - 3 - count_bits);

  // With a NaN or a huge term the grid is 0, and the sum is a plain one.
  const Value limit = number(std::numeric_limits<double>::max() / (2 * headroom));
  const Value own =
      ops::cast(ops::reshape(ops::largest_along(ops::apply(Function::abs, terms), 1), sums), DataType::float64);
  const Value largest =
      join(ops::select(ops::apply(Function::less, own, limit), own, limit), Communicator::Reduction::maximum);
  const Value is_finite = ops::apply(Function::less, largest, limit);
  Value large = ops::apply(Function::gate, headroom * largest, is_finite);
  Value rest = ops::cast(terms, DataType::float64);
  Values parts;
  for (std::int64_t level = 0; level < levels; ++level) {
    const Value rounded = (for_each_term(large) + rest) - for_each_term(large);
    parts.push_back(ops::reshape(ops::sum(rounded, 1, 2), {sums[0], 1, sums[1]}));
    rest = ops::apply(Function::gate, rest - rounded, for_each_term(is_finite));
    large = headroom * std::numeric_limits<double>::epsilon() * large;
  }
  const Value all = join(ops::concatenate(parts, 1), Communicator::Reduction::sum);
  Value total = ops::slice(all, 1, {levels - 1, levels});
  for (std::int64_t level = levels - 1; level-- > 0;) total = total + ops::slice(all, 1, {level, level + 1});
  return ops::cast(ops::reshape(total, sums), terms.type());
}

Shape without_axes(const Shape& shape, std::size_t first, std::size_t last) {
  return join(axes_of(shape, 0, first), axes_of(shape, last));
}

}  // namespace

bool is_exact_sum(DataType type, Extent count) {
  return is_real(type) && count.factor > ops::most_ordered_terms &&
         (count.is_fixed() || count.symbol == Symbol::samples);
}

// The samples must lie outside the terms. A sum over them is taken last, in the usual way.
Value shared_sum(Value x, std::size_t first, std::size_t last, const SharedTerms& terms) {
  const Shape result = without_axes(x.shape(), first, last);
  const Extent outer = product(x.shape(), 0, first);
  const Extent count = product(x.shape(), first, last);
  const Extent inner = product(x.shape(), last);
  if (count.has_rows()) {
    const Value apart = ops::reshape(x, {outer, count.factor / count.step, sample_count, count.step, inner});
    const Value sums =
        exact_sum_in(ops::reshape(ops::move_axis(apart, 2, 0), {sample_count * outer, count.factor, inner}), terms);
    return ops::reshape(ops::sum(ops::reshape(sums, {sample_count, outer * inner}), 0, 1), result);
  }
  x = ops::reshape(x, {outer, count, inner});
  if (inner.is_fixed()) return ops::reshape(exact_sum_in(x, terms), result);
  return ops::reshape(exact_sum_in(ops::reshape(ops::move_axis(x, 1, 2), {outer * inner, count, 1}), terms), result);
}

Value fixed_sum(Value x, std::size_t first, std::size_t last) {
  const Extent count = product(x.shape(), first, last);
  if (product(x.shape()).is_empty()) return ops::sum(x, first, last);
  if (is_exact_sum(x.type(), count)) return shared_sum(x, first, last, {count.factor, {}});
  if (!is_real(x.type()) || !count.is_fixed()) return ops::sum(x, first, last);
  const Value lines =
      ops::move_axis(ops::reshape(x, {product(x.shape(), 0, first), count, product(x.shape(), last)}), 1, 2);
  return ops::reshape(ops::sum(lines, 2, 3), without_axes(x.shape(), first, last));
}

Graph with_fixed_sums(const Graph& graph) {
  return rewritten(graph, [](const Node& node, const Values& inputs) {
    const auto* const op = operator_of<ops::Sum>(node);
    return op != nullptr ? Values{fixed_sum(inputs[0], op->first, op->last)} : Values{};
  });
}

}  // namespace neurtran
