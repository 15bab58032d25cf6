#include "cpu/product/sparse_rows.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "base/element_program.hpp"
#include "base/memory.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/product/sparse_rows.cpp"
#include <hwy/foreach_target.h>

#include "cpu/math-inl.hpp"
#include "cpu/product/product-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace neurtran::cpu::HWY_NAMESPACE {
namespace {

// The rows of a strip that one word stands for must stay in the first-level cache while the rows of A pass.
constexpr int most_vectors = HWY_MAX_BYTES >= 64 ? 8 : 12;
constexpr int grain = 2;

template <class T>
constexpr std::int64_t lanes = lanes_of<hn::ScalableTag<T>>;

template <class D>
HWY_INLINE std::uint64_t zeros_in(D d, hn::Vec<D> v) {
  std::array<std::uint8_t, 8> bytes{};
  hn::StoreMaskBits(d, hn::Eq(v, hn::Zero(d)), bytes.data());
  return bytes[0] | (lanes_of<D> > 8 ? std::uint64_t{bytes[1]} << 8U : 0);
}

/// The mask of the elements, among the first `count` or `word_terms`, that are not zero.
template <class T>
HWY_INLINE std::uint64_t terms_of(const T* a, std::int64_t count) {
  const hn::ScalableTag<T> d;
  std::uint64_t zeros = 0;
  if (count >= word_terms) {
#pragma GCC unroll 16
    for (std::int64_t k = 0; k < word_terms; k += lanes<T>) zeros |= zeros_in(d, hn::LoadU(d, a + k)) << k;
    return ~zeros;
  }
  for (std::int64_t k = 0; k < count; k += lanes<T>) zeros |= zeros_in(d, load_up_to(d, a + k, count - k)) << k;
  return ~zeros & ((std::uint64_t{1} << count) - 1);
}

template <class T>
HWY_NOINLINE void write_masks(const SparseRows& p) {
  const SparseRows::Layout& layout = p.layout;
  for (std::int64_t row = 0; row < p.rows; ++row) {
    const T* const a = static_cast<const T*>(p.a) + row * layout.depth;
    for (std::int64_t word = 0; word < layout.words; ++word)
      p.masks[word * p.rows + row] = terms_of(a + word * word_terms, layout.depth - word * word_terms);
  }
}

/// The sums of one row in one strip.
template <class T, int vectors>
class StripSums {
 public:
  static constexpr std::int64_t width = vectors * lanes<T>;

  HWY_INLINE StripSums(const SparseRows::Layout& layout, const void* b, std::int64_t strip, std::int64_t first = 0)
      : weights_(static_cast<const T*>(b) + (strip - first) * layout.strip_size),
        marks_(reinterpret_cast<const std::byte*>(weights_ + layout.depth * width)),
        column_(strip * width),
        columns_(layout.columns - column_) {}

  HWY_INLINE void clear() {
#pragma GCC unroll 16
    for (auto& sum : sums_) sum = hn::Zero(d);
  }

  HWY_INLINE void load(const T* from) {
#pragma GCC unroll 16
    for (int v = 0; v < vectors; ++v) sums_[v] = hn::Load(d, from + v * lanes<T>);
  }

  HWY_INLINE void store(T* to) const {
#pragma GCC unroll 16
    for (int v = 0; v < vectors; ++v) hn::Store(sums_[v], d, to + v * lanes<T>);
  }

  HWY_INLINE void add_term(const T* row, std::int64_t k) {
    const auto factor = hn::Set(d, row[k]);
    const T* const from = weights_ + k * width;
#pragma GCC unroll 16
    for (int v = 0; v < vectors; ++v) sums_[v] = hn::MulAdd(factor, hn::Load(d, from + v * lanes<T>), sums_[v]);
  }

  HWY_INLINE void add_in_pairs(const T* row, std::int64_t depth) {
    StripSums odd = *this;
    constexpr std::int64_t batch = 8;
    std::int64_t k = 0;
    const auto add_pair = [&](std::int64_t first) HWY_ATTR __attribute__((always_inline)) {
      add_term(row, first);
      odd.add_term(row, first + 1);
    };
    for (; k + batch <= depth; k += batch) {
#pragma GCC unroll 4
      for (std::int64_t i = 0; i < batch; i += 2) add_pair(k + i);
    }
    for (; k + 2 <= depth; k += 2) add_pair(k);
    if (k < depth) add_term(row, k);
#pragma GCC unroll 16
    for (int v = 0; v < vectors; ++v) sums_[v] = hn::Add(sums_[v], odd.sums_[v]);
  }

  /// Adds the `terms` of one word, and those that are marked.
  HWY_INLINE void add_word(const T* row, std::int64_t word, std::uint64_t terms) {
    std::uint64_t marked = 0;
    std::memcpy(&marked, marks_ + word * std::int64_t{sizeof marked}, sizeof marked);
    for (terms |= marked; terms != 0; terms &= terms - 1)
      add_term(row, word * word_terms + static_cast<std::int64_t>(hwy::Num0BitsBelowLS1Bit_Nonzero64(terms)));
  }

  /// Asks for two rows of the strip, into the second-level cache.
  HWY_INLINE void prefetch_pair(std::int64_t k) const {
#pragma GCC unroll 16
    for (std::int64_t i = 0; i < 2 * width; i += cache_line / std::int64_t{sizeof(T)})
      __builtin_prefetch(weights_ + k * width + i, 0, 2);
  }

  HWY_INLINE void prefetch_target(const T* row) const {
#pragma GCC unroll 16
    for (std::int64_t i = 0; i < width; i += cache_line / std::int64_t{sizeof(T)})
      prefetch<Cache::second>(row, column_ + i);
  }

  HWY_INLINE void finish(const void* bias, bool rectify, T* row) const {
    if (columns_ < width) {
      HWY_ALIGN T sums[width];
      store(sums);
      for (std::int64_t at = 0; at < columns_; at += lanes<T>)
        finish(hn::Load(d, sums + at), bias, rectify, row, at, columns_ - at);
      return;
    }
#pragma GCC unroll 16
    for (int v = 0; v < vectors; ++v) finish(sums_[v], bias, rectify, row, v * lanes<T>, lanes<T>);
  }

  /// For the only strip.
  template <Function function>
  HWY_INLINE void activate(const void* bias, std::int64_t columns, T* row) const {
#pragma GCC unroll 4
    for (std::int64_t v = 0, at = 0; v < vectors; ++v, at += lanes<T>) {
      if (at >= columns) break;
      const auto sum = hn::Add(sums_[v], load_bias(d, bias, at, columns - at));
      store_up_to(function == Function::tanh ? tanh(d, sum) : sigmoid(d, sum), d, row + at, columns - at);
    }
  }

 private:
  using D = hn::ScalableTag<T>;
  static constexpr D d{};

  HWY_INLINE void finish(hn::Vec<D> sum, const void* bias, bool rectify, T* row, std::int64_t at,
                         std::int64_t count) const {
    sum = hn::Add(sum, load_bias(d, bias, column_ + at, count));
    store_up_to(rectify ? relu(d, sum) : sum, d, row + column_ + at, count);
  }

  const T* weights_;
  const std::byte* marks_;
  std::int64_t column_;
  std::int64_t columns_;
  hn::Vec<D> sums_[vectors];
};

template <class T, int vectors>
void multiply_row(const SparseRows::Layout& layout, const ConvolutionArrays& arrays, Range strips) {
  const T* const a = static_cast<const T*>(arrays.source);
  for (std::int64_t strip = strips.begin; strip < strips.end; ++strip) {
    StripSums<T, vectors> sums(layout, arrays.packed, strip);
    sums.clear();
    if (vectors <= most_paired_vectors && layout.in_pairs) {
      sums.add_in_pairs(a, layout.depth);
    } else if (layout.depth <= word_terms / 2) {  // The mask would take as long as it saves.
      for (std::int64_t k = 0; k < layout.depth; ++k) sums.add_term(a, k);
    } else {
      for (std::int64_t word = 0; word < layout.words; ++word)
        sums.add_word(a, word, terms_of(a + word * word_terms, layout.depth - word * word_terms));
    }
    sums.finish(arrays.bias, arrays.relu, static_cast<T*>(arrays.target));
  }
}

template <class T, int vectors, Function function>
void activated_row(const SparseRows::Layout& layout, const ConvolutionArrays& arrays) {
  StripSums<T, vectors> sums(layout, arrays.packed, 0);
  sums.clear();
  sums.add_in_pairs(static_cast<const T*>(arrays.source), layout.depth);
  sums.template activate<function>(arrays.bias, layout.columns, static_cast<T*>(arrays.target));
}

/// Sums every second term from `first` on, for `rows` rows of A and one strip.
template <int rows, int vectors, class D, class T = hn::TFromD<D>>
HWY_INLINE void sum_every_second(D d, const T* a, std::int64_t depth, const T* weights, std::int64_t first,
                                 hn::Vec<D> (&sums)[rows * vectors]) {
#pragma GCC unroll 32
  for (auto& sum : sums) sum = hn::Zero(d);
  for (std::int64_t k = first; k < depth; k += 2) {
#pragma GCC unroll 32
    for (int i = 0; i < rows * vectors; ++i) {
      sums[i] = hn::MulAdd(hn::Set(d, a[i / vectors * depth + k]),
                           hn::Load(d, weights + (k * vectors + i % vectors) * lanes<T>), sums[i]);
    }
  }
}

/// As `multiply_row` in pairs, for as many rows at once as the registers hold. The even terms come first, and then the
/// odd ones, so that a weight serves twice as many rows for one load.
template <class T, int vectors>
void multiply_in_pairs(const SparseRows& given) {
  constexpr int rows = std::min(8, (HWY_MAX_BYTES >= 64 ? 24 : 12) / vectors);
  const hn::ScalableTag<T> d;
  const SparseRows p = given;  // Copies that no store can alias.
  const SparseRows::Layout layout = p.layout;
  const std::int64_t whole_rows = p.rows / rows * rows;
  const T* const a = static_cast<const T*>(p.a);
  T* const c = static_cast<T*>(p.c);
  for (std::int64_t strip = p.strips.begin; strip < p.strips.end; ++strip) {
    const T* const weights = static_cast<const T*>(p.b) + strip * layout.strip_size;
    const std::int64_t column = strip * vectors * lanes<T>;
    const std::int64_t columns = layout.columns - column;
    HWY_ALIGN T bias[vectors * lanes<T>] = {};
    for (std::int64_t at = 0; at < std::min(columns, vectors * lanes<T>); at += lanes<T>)
      hn::Store(load_bias(d, p.bias, column + at, columns - at), d, bias + at);
    for (std::int64_t row = 0; row < whole_rows; row += rows) {
      hn::Vec<decltype(d)> even[rows * vectors];
      hn::Vec<decltype(d)> odd[rows * vectors];
      sum_every_second<rows, vectors>(d, a + row * layout.depth, layout.depth, weights, 0, even);
      sum_every_second<rows, vectors>(d, a + row * layout.depth, layout.depth, weights, 1, odd);
#pragma GCC unroll 4
      for (int v = 0; v < vectors; ++v) {
        const std::int64_t at = v * lanes<T>;
        if (at >= columns) break;
#pragma GCC unroll 8
        for (int m = 0; m < rows; ++m) {
          const auto sum = hn::Add(hn::Add(even[m * vectors + v], odd[m * vectors + v]), hn::Load(d, bias + at));
          store_up_to(p.relu ? relu(d, sum) : sum, d, c + (row + m) * layout.columns + column + at, columns - at);
        }
      }
    }
  }
  for (std::int64_t row = whole_rows; row < p.rows; ++row)
    multiply_row<T, vectors>(layout, {a + row * layout.depth, p.b, p.bias, c + row * layout.columns, 1, p.relu},
                             p.strips);
}

/// All the rows take one word of a strip, and their sums wait in scratch for the next.
template <class T, int vectors>
void multiply(const SparseRows& given) {
  if constexpr (vectors <= most_paired_vectors) {
    if (given.layout.in_pairs) return multiply_in_pairs<T, vectors>(given);
  }
  const SparseRows p = given;  // Copies that no store can alias.
  const SparseRows::Layout layout = p.layout;
  const T* const a = static_cast<const T*>(p.a);
  const std::int64_t c_pitch = p.c_pitch != 0 ? p.c_pitch : layout.columns;
  if (!p.has_masks) write_masks<T>(given);
  for (std::int64_t strip = p.strips.begin; strip < p.strips.end; ++strip) {
    StripSums<T, vectors> sums(layout, p.b, strip, p.first_strip);
    for (std::int64_t word = 0; word < layout.words; ++word) {
      const std::int64_t next = std::min((word + 1) * word_terms, layout.depth);
      const std::int64_t pairs = word + 1 < layout.words    ? std::min(word_terms, layout.depth - next) / 2
                                 : strip + 1 < p.strips.end ? std::min(word_terms, layout.depth) / 2
                                                            : 0;
      for (std::int64_t row = 0; row < p.rows; ++row) {
        T* const waiting = static_cast<T*>(p.sums) + row * sums.width;
        if (row < pairs) sums.prefetch_pair(next + 2 * row);
        T* const c = static_cast<T*>(p.c) + row * c_pitch;
        if (word == 0 && p.c_pitch != 0) sums.prefetch_target(c);
        word == 0 ? sums.clear() : sums.load(waiting);
        sums.add_word(a + row * layout.depth, word, p.masks[word * p.rows + row]);
        word + 1 < layout.words ? sums.store(waiting) : sums.finish(p.accumulate ? c : p.bias, p.relu, c);
      }
    }
  }
}

// Times are in multiply-adds. Fewer than eight sums wait for each other, and here each term costs a load more.
template <class T>
bool pays(const SparseRows& p) {
  constexpr std::int64_t sampled_rows = 3;
  constexpr std::int64_t terms_per_word_overhead = 4;
  if (p.rows < sampled_rows) return true;
  const std::int64_t size = sampled_rows * p.layout.depth;
  std::int64_t terms = sampled_rows * p.layout.words * terms_per_word_overhead;
  for (std::int64_t k = 0; k < size; k += word_terms)
    terms += std::popcount(terms_of(static_cast<const T*>(p.a) + k, size - k));
  const std::int64_t vectors = p.layout.strip_width / lanes<T>;
  return terms * (std::max<std::int64_t>(vectors, 8) + 2) < size * vectors;
}

template <class T>
void mark(const SparseRows::Layout& layout, void* strip) {
  const hn::ScalableTag<T> d;
  const T* from = static_cast<T*>(strip);
  auto* const marks = reinterpret_cast<std::byte*>(static_cast<T*>(strip) + layout.depth * layout.strip_width);
  for (std::int64_t word = 0; word < layout.words; ++word) {
    std::uint64_t terms = 0;
    for (std::int64_t k = 0; k < std::min(word_terms, layout.depth - word * word_terms); ++k) {
      auto sum = hn::Zero(d);
      for (const T* const end = from + layout.strip_width; from < end; from += lanes<T>)
        sum = hn::Add(sum, hn::Load(d, from));
      // Finite weights whose sum overflows are marked too, which does no harm.
      if (!hn::AllTrue(d, hn::Eq(hn::Sub(sum, sum), hn::Zero(d)))) terms |= std::uint64_t{1} << k;
    }
    std::memcpy(marks + word * std::int64_t{sizeof terms}, &terms, sizeof terms);
  }
}

/// Strips are all alike, so the best width is the one that needs the fewest loads for a term.
template <class T, int vectors = most_vectors>
SparseRowsKernel kernel(std::int64_t columns) {
  SparseRowsKernel own{multiply<T, vectors>, multiply_row<T, vectors>, pays<T>, mark<T>, vectors * lanes<T>};
  if constexpr (vectors <= most_paired_vectors) {
    own.tanh_row = activated_row<T, vectors, Function::tanh>;
    own.sigmoid_row = activated_row<T, vectors, Function::sigmoid>;
  }
  if constexpr (vectors > grain) {
    const auto loads = [&](std::int64_t width) { return ceil_divide(columns, width) * (width + grain * lanes<T>); };
    const SparseRowsKernel narrower = kernel<T, vectors - (vectors > most_paired_vectors ? grain : 1)>(columns);
    if (loads(narrower.strip_width) <= loads(own.strip_width)) return narrower;
  }
  return own;
}

SparseRowsKernel choose_sparse_rows(DataType type, std::int64_t columns) {
  return type == DataType::float32 ? kernel<float>(columns) : kernel<double>(columns);
}

}  // namespace
}  // namespace neurtran::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace neurtran::cpu {

HWY_EXPORT(choose_sparse_rows);
SparseRowsKernel sparse_rows_kernel(DataType type, std::int64_t columns) {
  return HWY_DYNAMIC_DISPATCH(choose_sparse_rows)(type, columns);
}

}  // namespace neurtran::cpu
#endif
