// Einstein's sums, as products of two operands at a time.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <limits>
#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "nn/build/layer_context.hpp"
#include "nn/layers/linear.hpp"

namespace neurtran::layers {
namespace {

/// A letter for each axis. The axes of an ellipsis have digits, which count from the last.
using Subscripts = std::string;

constexpr std::size_t most_einsum_operands = 64;

Subscripts ellipsis_of(std::size_t count) {
  Subscripts digits;
  while (count-- > 0) digits += static_cast<char>('0' + count);
  return digits;
}

bool has_letter(std::string_view letters, char letter) { return letters.find(letter) != std::string_view::npos; }

template <class Test>
Subscripts letters_where(std::string_view letters, const Test& test) {
  Subscripts found;
  std::ranges::copy_if(letters, std::back_inserter(found), test);
  return found;
}

struct Equation {
  Equation(std::string_view given, const Values& operands) : text(given) {
    const std::string plain = letters_where(given, [](char letter) { return letter != ' '; });
    const std::size_t arrow = plain.find("->");
    const std::string_view left = std::string_view(plain).substr(0, arrow);
    if (std::cmp_not_equal(std::ranges::count(left, ',') + 1, operands.size()))
      refuse("does not have a term for each of ", operands.size(), " operands");
    std::size_t widest = 0;
    Subscripts all;
    for (std::size_t start = 0; const Value operand : operands) {
      const std::string_view term = left.substr(start, left.find(',', start) - start);
      const std::size_t named = spelled_out(term, 0).size();
      const std::size_t others = operand.rank() - std::min(named, operand.rank());
      inputs.push_back(spelled_out(term, others));
      if (inputs.back().size() != operand.rank())
        refuse("has the term ", Quoted{term}, " for an operand of the shape ", operand.shape());
      widest = std::max(widest, others);
      all += spelled_out(term, 0);
      start += term.size() + 1;
    }
    std::ranges::sort(all);
    output =
        arrow != std::string::npos
            ? spelled_out(std::string_view(plain).substr(arrow + 2), widest)
            : ellipsis_of(widest) + letters_where(all, [&](char one) { return std::ranges::count(all, one) == 1; });
    for (const char letter : output) {
      if (std::ranges::count(output, letter) > 1 || !has_letter(all + ellipsis_of(widest), letter))
        refuse("has ", Quoted{std::string(1, letter)}, " in its result twice, or in no operand");
    }
  }

  [[noreturn]] void refuse(const auto&... parts) const { invalid("the equation ", Quoted{text}, " ", parts...); }

  /// `term`, with `count` digits in place of its ellipsis.
  [[nodiscard]] Subscripts spelled_out(std::string_view term, std::size_t count) const {
    const std::size_t dots = term.find("...");
    Subscripts letters(term);
    if (dots != std::string_view::npos) letters.erase(dots, 3);
    const auto is_letter = [](char one) { return (one >= 'a' && one <= 'z') || (one >= 'A' && one <= 'Z'); };
    if (!std::ranges::all_of(letters, is_letter))
      refuse("can have only letters and one ellipsis in a term, but has ", Quoted{term});
    return dots == std::string_view::npos ? letters : letters.insert(dots, ellipsis_of(count));
  }

  std::string_view text;
  std::vector<Subscripts> inputs;
  Subscripts output;
};

/// An operand or a partial product. It has each letter once, and no axis of the extent 1.
struct Factor {
  [[nodiscard]] Shape shape_for(std::string_view wanted) const {
    Shape shape;
    for (const char letter : wanted)
      shape = join(shape, {has_letter(letters, letter) ? value.shape()[letters.find(letter)] : 1});
    return shape;
  }

  /// With its axes in the `wanted` order, and a new one of the extent 1 for each letter that it lacks.
  [[nodiscard]] Value arranged(std::string_view wanted) const {
    ops::AxisOrder order;
    for (const char letter : wanted) {
      if (has_letter(letters, letter)) order.push_back(letters.find(letter));
    }
    return ops::reshape(ops::permute(value, order), shape_for(wanted));
  }

  /// Adds up along the letters that are not `needed`.
  void keep_only(std::string_view needed) {
    for (std::size_t last = letters.size(); last > 0;) {
      std::size_t first = last;
      while (first > 0 && !has_letter(needed, letters[first - 1])) --first;
      if (first < last) value = sum_of_axes(value, first, last);
      letters.erase(first, last - first);
      last = std::max<std::size_t>(first, 1) - 1;
    }
  }

  Value value;
  Subscripts letters;
};

Factor factor_of(Value x, const Subscripts& given) {
  Factor factor{x, given};
  for (std::size_t second = given.size(); second-- > 0;) {
    const std::size_t first = factor.letters.find(factor.letters[second]);
    if (first == second) continue;
    const Size extent = factor.value.shape()[first].size();
    if (!may_be_equal(extent, factor.value.shape()[second].size()))
      invalid("a diagonal needs two axes of one extent, but the operand has the shape ", x.shape());
    const Value square = ops::move_axis(factor.value, second, first + 1);
    const Shape flat =
        join(join(axes_of(square.shape(), 0, first), {extent * extent}), axes_of(square.shape(), first + 2));
    const Value diagonal = ops::iota(x.builder(), extent) * scalar_of(x.builder(), extent + 1, DataType::int64);
    factor.value = ops::gather(ops::reshape(square, flat), first, folded(diagonal));
    factor.letters.erase(second, 1);
  }
  const Subscripts kept = letters_where(factor.letters, [&](char one) { return factor.shape_for({&one, 1})[0] != 1; });
  return {ops::reshape(factor.value, factor.shape_for(kept)), kept};
}

class Contraction {
 public:
  Contraction(const LayerContext& context, const Equation& equation) : context_(context), output_(equation.output) {
    for (const Subscripts& letters : equation.inputs) {
      const Factor& factor = factors_.emplace_back(factor_of(context.inputs[factors_.size()], letters));
      for (std::size_t axis = 0; axis < factor.letters.size(); ++axis) {
        Extent& extent = extents_[factor.letters[axis]];
        extent = in_context([&] { return ops::common_shape({extent}, {factor.value.shape()[axis]})[0]; }, "the axes ",
                            Quoted{is_ellipsis(factor.letters[axis]) ? "..." : factor.letters.substr(axis, 1)});
      }
    }
    for (Factor& factor : factors_) {
      factor.value = ops::broadcast_to(factor.value, extents_for(factor.letters));
      factor.keep_only(needed_beside(factor, factor));
    }
  }

  /// Each step multiplies the two factors whose product frees the most memory.
  Value result() {
    while (factors_.size() > 1) {
      std::pair best(std::numeric_limits<double>::infinity(), 0.0);
      std::pair<std::size_t, std::size_t> chosen(0, 1);
      for (std::size_t j = 1; j < factors_.size(); ++j) {
        for (std::size_t i = 0; i < j; ++i) {
          const std::pair<double, double> cost = cost_of(factors_[i], factors_[j]);
          if (cost < best) std::tie(best, chosen) = std::pair(cost, std::pair(i, j));
        }
      }
      const auto [i, j] = chosen;
      factors_[i] = multiplied(factors_[i], factors_[j], needed_beside(factors_[i], factors_[j]));
      factors_.erase(factors_.begin() + static_cast<std::ptrdiff_t>(j));
    }
    return factors_[0].arranged(output_);
  }

 private:
  static bool is_ellipsis(char letter) { return letter <= '9'; }

  static Subscripts union_of(const Factor& a, const Factor& b) {
    return a.letters + letters_where(b.letters, [&](char one) { return !has_letter(a.letters, one); });
  }

  [[nodiscard]] Shape extents_for(std::string_view letters) const {
    Shape shape;
    for (const char letter : letters) shape = join(shape, {extents_.at(letter)});
    return shape;
  }

  /// The letters of the result, and of the other factors.
  [[nodiscard]] Subscripts needed_beside(const Factor& a, const Factor& b) const {
    Subscripts needed = output_;
    for (const Factor& other : factors_) {
      if (&other != &a && &other != &b) needed += other.letters;
    }
    return needed;
  }

  /// The batch counts as a fixed number, so the order of the sums does not depend on it.
  [[nodiscard]] double elements_in(std::string_view letters) const {
    constexpr double usual_extent = 64;
    double count = 1;
    for (const char letter : letters) {
      const Extent extent = extents_.at(letter);
      count *= static_cast<double>(extent.factor) * (extent.is_fixed() ? 1 : usual_extent);
    }
    return count;
  }

  /// The growth in memory, and then the work.
  [[nodiscard]] std::pair<double, double> cost_of(const Factor& a, const Factor& b) const {
    const Subscripts all = union_of(a, b);
    const Subscripts needed = needed_beside(a, b);
    const Subscripts left = letters_where(all, [&](char one) { return has_letter(needed, one); });
    if (left.size() > max_rank) return {std::numeric_limits<double>::max(), 0};
    return {elements_in(left) - elements_in(a.letters) - elements_in(b.letters), elements_in(all)};
  }

  [[nodiscard]] Factor multiplied(Factor a, Factor b, const Subscripts& needed) const {
    const auto own = [](const Factor& one, const Factor& other) {
      return letters_where(one.letters, [&](char letter) { return !has_letter(other.letters, letter); });
    };
    const Subscripts summed = letters_where(a.letters, [&](char one) { return !has_letter(needed, one); });
    const auto shared = [&] {
      return letters_where(a.letters, [&](char one) { return has_letter(b.letters, one) && has_letter(needed, one); });
    };
    if (summed.empty() || (own(a, b).empty() && own(b, a).empty())) {
      const Subscripts all = a.letters.size() < b.letters.size() ? union_of(b, a) : union_of(a, b);
      Factor product{a.arranged(all) * b.arranged(all), all};
      product.keep_only(needed);
      return product;
    }
    // The second factor becomes the weights of a dense product.
    if (has_symbol(b.value.shape()) != has_symbol(a.value.shape())
            ? has_symbol(b.value.shape())
            : shared().empty() && elements_in(own(b, a)) > elements_in(own(a, b)))
      std::swap(a, b);
    const Shape second = b.value.shape();
    if (has_symbol(second) || (!shared().empty() && !product(second).is_fixed()) || product(second).is_empty()) {
      share_symbols(a, b);
      share_symbols(b, a);
    }
    const Subscripts batch = shared();
    const Subscripts rows = own(a, b);
    const Subscripts columns = own(b, a);
    const Shape leading = batch.size() + 3 > max_rank ? Shape{product(extents_for(batch))} : extents_for(batch);
    const auto matrices = [&](const Factor& factor, const Subscripts& first, const Subscripts& last) {
      return ops::reshape(factor.arranged(batch + first + last),
                          join(leading, {product(extents_for(first)), product(extents_for(last))}));
    };
    const Value y = matrix_product(context_, matrices(a, rows, summed), matrices(b, summed, columns));
    return {ops::reshape(y, extents_for(batch + rows + columns)), batch + rows + columns};
  }

  /// Repeats `to` along the axes of `from` that count samples or steps, which are then axes of the batch of a product.
  void share_symbols(const Factor& from, Factor& to) const {
    for (const char letter : from.letters) {
      const Shape added{extents_.at(letter)};
      if (has_symbol(added) && !has_letter(to.letters, letter))
        to = {ops::broadcast(to.value, 0, added), letter + to.letters};
    }
  }

  const LayerContext& context_;
  Subscripts output_;
  std::vector<Factor> factors_;
  std::map<char, Extent> extents_;
};

}  // namespace

Value Einsum::build(LayerContext& context) const {
  if (context.inputs.size() > most_einsum_operands)
    unsupported("it can have at most ", most_einsum_operands, " operands, but has ", context.inputs.size());
  const Equation parsed(equation, context.inputs);
  if (parsed.output.size() > max_rank)
    unsupported("an array can have at most ", max_rank, " axes, but this one has ", parsed.output.size());
  return Contraction(context, parsed).result();
}

}  // namespace neurtran::layers
