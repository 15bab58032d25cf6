#pragma once

#include <array>
#include <boost/container/static_vector.hpp>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "base/error.hpp"
#include "base/size.hpp"
#include "neurtran/view.hpp"

namespace neurtran {

/// A list that lives in place, with room for `capacity` entries.
template <class T, std::size_t capacity = max_rank>
using ShortList = boost::container::static_vector<T, capacity>;

/// Extents that are all known.
using Extents = ShortList<std::int64_t>;

inline std::span<const std::int64_t> span_of(const Extents& extents) { return {extents.data(), extents.size()}; }
inline Text& operator<<(Text& text, const Extents& extents) { return text << span_of(extents); }

/// No array may have more elements. Sizes in bytes and work estimates then fit in 64 bits.
inline constexpr std::int64_t max_elements = std::int64_t{1} << 48;

[[noreturn]] void refuse_product(std::int64_t a, std::int64_t b);

/// `a * b` for counts; an error beyond `max_elements`.
inline std::int64_t checked_product(std::int64_t a, std::int64_t b) {
  std::int64_t result = 0;
  if (a < 0 || b < 0 || __builtin_mul_overflow(a, b, &result) || result > max_elements) refuse_product(a, b);
  return result;
}

std::int64_t checked_product(std::span<const std::int64_t> counts);

/// The value of each symbol during one call.
using SymbolValues = std::array<std::int64_t, symbol_count>;

/// Each sample has one node and one edge, which serves for estimates.
constexpr SymbolValues with_samples(std::int64_t samples, std::int64_t length = 1) {
  return {1, samples, samples, samples, length, samples * length};
}

/// The length of an axis: a whole factor, times a symbol, times a formula in the free extents. Only a graph without
/// such formulas can run.
struct Extent {
  constexpr Extent(std::int64_t times = 1, Symbol of = Symbol::one, std::int64_t apart = 1)
      : factor(times), symbol(of), step(apart) {}
  Extent(Size cells, Symbol of = Symbol::one, Size apart = 1);

  [[nodiscard]] constexpr bool is_fixed() const { return symbol == Symbol::one && free == nullptr; }
  [[nodiscard]] constexpr bool is_empty() const { return factor == 0; }

  /// What it counts of the samples, the nodes and the edges; `one` if none of them.
  [[nodiscard]] constexpr Symbol rows() const {
    return symbol == Symbol::samples_by_length ? Symbol::samples : symbol == Symbol::length ? Symbol::one : symbol;
  }
  [[nodiscard]] constexpr bool has_rows() const { return rows() != Symbol::one; }
  [[nodiscard]] constexpr bool has_length() const { return symbol >= Symbol::length; }

  [[nodiscard]] constexpr std::int64_t at(const SymbolValues& values) const {
    return factor * values[index_of(symbol)];
  }

  /// The length, for an operator that needs its number when the graph is built.
  [[nodiscard]] std::int64_t fixed() const { return is_fixed() ? factor : size().fixed(); }

  /// The length, for an operator that cannot work along an axis with a symbol.
  [[nodiscard]] Size size() const;

  /// The length without the symbol, and the step.
  [[nodiscard]] Size per_row() const;
  [[nodiscard]] Size distance() const;

  friend bool operator==(Extent, Extent) = default;

  std::int64_t factor;
  Symbol symbol;

  /// How far along the axis one sample lies from the next. Extents that differ in it are different, so no reshape
  /// can mix the samples.
  std::int64_t step;

  // The formulas by which `factor` and `step` are multiplied, if there are any.
  const Polynomial* free = nullptr;
  const Polynomial* free_step = nullptr;
};

inline constexpr Extent sample_count{1, Symbol::samples};

/// The axis that joins `a` with `b`, which lies inside it.
Extent operator*(Extent a, Extent b);

/// Whether two axes have one length, wherever the samples lie in them.
constexpr bool is_as_long(Extent a, Extent b) {
  return a.factor == b.factor && a.symbol == b.symbol && a.free == b.free;
}

/// Whether they are equal, or could be for some values of the free extents.
bool may_be_equal(Extent a, Extent b);

using Shape = ShortList<Extent>;

/// The product of the extents of the axes from `first` up to, but without, `last`.
Extent product(const Shape& shape, std::size_t first = 0, std::size_t last = max_rank);

/// The axes from `first` up to, but without, `last`.
Shape axes_of(const Shape& shape, std::size_t first, std::size_t last = max_rank);

/// The axes of `front` and then those of `back`; an error beyond `max_rank`.
Shape join(const Shape& front, const Shape& back);

Shape shape_of(std::span<const std::int64_t> extents);
Extents fixed_extents(const Shape& shape);

inline Extents extents_for(const Shape& shape, const SymbolValues& symbols) {
  Extents extents;
  for (const Extent extent : shape) extents.push_back(extent.at(symbols));
  return extents;
}

/// Refuses axes along which the samples lie.
void require_no_rows(Extent extent);

std::string text_of(Extent extent);
Text& operator<<(Text& text, const Shape& shape);

/// Where the channels of an array lie: right after the samples, or last.
enum class Layout : std::uint8_t { channels_first, channels_last };

constexpr std::size_t channel_axis(Layout layout, std::size_t rank) {
  return layout == Layout::channels_first ? 1 : rank - 1;
}

}  // namespace neurtran
