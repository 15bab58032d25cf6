#include "cpu/attention.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <numbers>
#include <utility>

#include "base/data_type.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/attention.cpp"
#include <hwy/foreach_target.h>

#include "cpu/math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace neurtran::cpu::HWY_NAMESPACE {
namespace {

constexpr std::int64_t key_block = 12 * tile_rows;

/// `exp(x)` for an `x` that is not positive. What would be subnormal is zero, which keeps the products quick.
template <class D>
HWY_INLINE hn::Vec<D> weight_of(D d, hn::Vec<D> x) {
  if constexpr (is_single<D>) {
    // Only the absolute error matters, so the argument needs no exact reduction. The quintic is a minimax fit to 2^r.
    // NOLINTNEXTLINE(modernize-use-std-numbers)
    constexpr std::array coefficients{1.0F, 0.693147F, 0.24022242F, 0.055507336F, 0.009671514F, 0.0013264725F};
    const auto to_base_two = hn::Set(d, std::numbers::log2e_v<float>);
    const auto shifted = hn::MulAdd(x, to_base_two, hn::Set(d, Exponential<D>::shift));
    const auto rest = hn::MulAdd(x, to_base_two, hn::Sub(hn::Set(d, Exponential<D>::shift), shifted));
    auto sum = hn::Set(d, coefficients.back());
#pragma GCC unroll 8
    for (std::size_t i = coefficients.size() - 1; i > 0; --i)
      sum = hn::MulAdd(sum, rest, hn::Set(d, coefficients[i - 1]));
    return hn::IfThenZeroElse(hn::Lt(x, hn::Set(d, -87)), hn::Mul(sum, Exponential<D>::power_of_two(d, shifted)));
  } else {
    return hn::IfThenZeroElse(hn::Lt(x, hn::Set(d, -708)), Exponential<D>(d, x).plus(d, 0));
  }
}

/// The work on one band of queries. Its buffers have a column for each query. So a softmax works lane by lane, and the
/// products fill their vectors whatever the depth of a head.
template <class T>
class Band {
 public:
  Band(const AttentionKernel& kernel, const AttentionHead& head, Range queries, std::byte* scratch)
      : kernel_(kernel),
        head_(head),
        queries_(queries),
        width_(round_up(queries.size(), lanes)),
        free_(reinterpret_cast<T*>(scratch)),
        scores_(buffer(key_block)),
        packed_queries_(packed(head.queries, head.depth)) {}

  void value() {
    T* const sums = zeros(head_.value_depth);
    T* const totals = zeros(1);
    T* const peaks = buffer(1);
    std::fill_n(peaks, width_, lowest);
    for (Range keys = block_from(0); !keys.empty(); keys = block_from(keys.end)) {
      score(keys);
      for (std::int64_t column = 0; column < width_; column += lanes) {
        const V before = hn::Load(d, peaks + column);
        const V peak = peak_of(scores_ + column, keys.size(), before);
        hn::Store(peak, d, peaks + column);
        const V shift = hn::IfThenZeroElse(hn::Eq(peak, hn::Set(d, lowest)), peak);  // All are masked so far.
        V total = hn::Zero(d);
        for (T* at = scores_ + column; at < scores_ + keys.size() * query_band; at += query_band) {
          const V weight = weight_of(d, hn::Sub(hn::Load(d, at), shift));
          hn::Store(weight, d, at);
          total = hn::Add(total, weight);
        }
        const V decline = weight_of(d, hn::Sub(before, shift));
        hn::Store(hn::MulAdd(hn::Load(d, totals + column), decline, total), d, totals + column);
        if (keys.begin > 0) scale(sums + column, head_.value_depth, decline);
      }
      add_mixture(head_.values, head_.value_depth, keys, scores_, sums);
    }
    for (std::int64_t column = 0; column < width_; column += lanes) {
      const V inverse = hn::Div(hn::Set(d, 1), hn::Load(d, totals + column));
      scale(sums + column, head_.value_depth, inverse);
      store_up_to(hn::Load(d, peaks + column), d, note(0) + column, queries_.size() - column);
      store_up_to(inverse, d, note(1) + column, queries_.size() - column);
    }
    unpack(sums, head_.value_depth, head_.result);
  }

  // With the weights P and the tangent dS of the scores, the result's is (P dS) V + P dV - sum(P dS) result.
  void tangent() {
    const T* const d_queries = head_.d_queries != nullptr ? packed(head_.d_queries, head_.depth) : nullptr;
    const T* const result = packed(head_.result, head_.value_depth);
    T* const sums = zeros(head_.value_depth);
    T* const means = zeros(1);
    T* const d_scores = zeros(key_block);
    for (Range keys = block_from(0); !keys.empty(); keys = block_from(keys.end)) {
      weigh(keys);
      if (head_.d_values != nullptr) add_mixture(head_.d_values, head_.value_depth, keys, scores_, sums);
      if (d_queries == nullptr && head_.d_keys == nullptr) continue;
      if (d_queries != nullptr) dot(head_.keys, head_.depth, keys, d_queries, d_scores, false);
      if (head_.d_keys != nullptr)
        dot(head_.d_keys, head_.depth, keys, packed_queries_, d_scores, d_queries != nullptr);
      for (std::int64_t column = 0; column < width_; column += lanes) {
        V total = hn::Zero(d);
        for (std::int64_t at = column; at < keys.size() * query_band; at += query_band) {
          const V term = hn::Mul(hn::Load(d, scores_ + at), hn::Load(d, d_scores + at));
          hn::Store(term, d, d_scores + at);
          total = hn::Add(total, term);
        }
        hn::Store(hn::Add(hn::Load(d, means + column), total), d, means + column);
      }
      add_mixture(head_.values, head_.value_depth, keys, d_scores, sums);
    }
    for (std::int64_t column = 0; column < width_; column += lanes) {
      const V mean = hn::Load(d, means + column);
      for (std::int64_t at = column; at < head_.value_depth * query_band; at += query_band)
        hn::Store(hn::NegMulAdd(mean, hn::Load(d, result + at), hn::Load(d, sums + at)), d, sums + at);
    }
    unpack(sums, head_.value_depth, head_.d_result);
  }

  // The cotangent of the scores is P (dP - sum(P dP)), and that sum is the result times its cotangent.
  void adjoint() {
    const T* const d_result = packed(head_.d_result, head_.value_depth);
    const T* const result = packed(head_.result, head_.value_depth);
    T* const d_queries = zeros(head_.depth);
    T* const means = buffer(1);
    T* const d_scores = buffer(key_block);
    for (std::int64_t column = 0; column < width_; column += lanes) {
      V mean = hn::Zero(d);
      for (std::int64_t at = column; at < head_.value_depth * query_band; at += query_band)
        mean = hn::MulAdd(hn::Load(d, result + at), hn::Load(d, d_result + at), mean);
      hn::Store(mean, d, means + column);
    }
    for (Range keys = block_from(0); !keys.empty(); keys = block_from(keys.end)) {
      weigh(keys);
      if (head_.d_values != nullptr) add_to_keys(scores_, keys, head_.d_result, head_.value_depth, head_.d_values);
      dot(head_.values, head_.value_depth, keys, d_result, d_scores, false);
      for (std::int64_t column = 0; column < width_; column += lanes) {
        const V mean = hn::Load(d, means + column);
        for (std::int64_t at = column; at < keys.size() * query_band; at += query_band)
          hn::Store(hn::Mul(hn::Load(d, scores_ + at), hn::Sub(hn::Load(d, d_scores + at), mean)), d, d_scores + at);
      }
      if (head_.d_queries != nullptr) add_mixture(head_.keys, head_.depth, keys, d_scores, d_queries);
      if (head_.d_keys != nullptr) add_to_keys(d_scores, keys, head_.queries, head_.depth, head_.d_keys);
    }
    if (head_.d_queries != nullptr) unpack(d_queries, head_.depth, head_.d_queries);
  }

 private:
  using D = hn::ScalableTag<T>;
  using V = hn::Vec<D>;
  static constexpr D d{};
  static constexpr std::int64_t lanes = lanes_of<D>;
  static constexpr std::int64_t query_band = query_band_for(sizeof(T));
  static constexpr T lowest = -std::numeric_limits<T>::infinity();

  struct Matrix {
    const T* start;
    std::int64_t row_step;
    std::int64_t column_step = 1;
  };

  static T* row_of(void* array, std::int64_t row, std::int64_t depth) { return static_cast<T*>(array) + row * depth; }
  [[nodiscard]] T* note(std::int64_t which) const {
    return row_of(head_.notes, which, head_.query_count) + queries_.begin;
  }

  [[nodiscard]] Range block_from(std::int64_t key) const {
    return {key, std::min({key + key_block, head_.key_count, head_.is_causal ? queries_.end : head_.key_count})};
  }

  T* buffer(std::int64_t rows) { return std::exchange(free_, free_ + rows * query_band); }

  T* zeros(std::int64_t rows) {
    T* const start = buffer(rows);
    std::fill(start, free_, T{0});
    return start;
  }

  /// The band's rows of `array`, transposed into a buffer.
  const T* packed(void* array, std::int64_t depth) {
    T* const to = width_ > queries_.size() ? zeros(depth) : buffer(depth);
    const std::array<Level, 2> levels{{{depth, 1, query_band}, {queries_.size(), depth, 1}}};
    kernel_.rearrange(levels, row_of(array, queries_.begin, depth), to, Share{});
    return to;
  }

  void unpack(const T* from, std::int64_t depth, void* array) const {
    const std::array<Level, 2> levels{{{queries_.size(), 1, depth}, {depth, query_band, 1}}};
    kernel_.rearrange(levels, from, row_of(array, queries_.begin, depth), Share{});
  }

  /// `c = a b`, or `c += a b`. The rows of `b` and of `c` are equally far apart.
  void multiply(Matrix a, const T* b, T* c, std::int64_t pitch, std::array<std::int64_t, 3> rows_depth_columns,
                bool accumulate) const {
    const auto [rows, depth, columns] = rows_depth_columns;
    const Segment whole{0, 0, depth};
    std::array<std::int64_t, key_block> a_rows;
    std::array<std::int64_t, key_block> c_rows;
    for (std::int64_t first = 0; first < rows; first += key_block) {
      const std::int64_t count = std::min(key_block, rows - first);
      for (std::size_t i = 0; std::cmp_less(i, count); ++i) {
        a_rows[i] = (first + static_cast<std::int64_t>(i)) * a.row_step;
        c_rows[i] = (first + static_cast<std::int64_t>(i)) * pitch;
      }
      kernel_.product.multiply({.a = a.start,
                                .a_rows = a_rows.data(),
                                .a_step = a.column_step,
                                .b = b,
                                .b_step = pitch,
                                .b_panel = kernel_.product.panel_width,
                                .c = c,
                                .c_rows = c_rows.data(),
                                .rows = count,
                                .columns = columns,
                                .segments = {&whole, 1},
                                .accumulate = accumulate});
    }
  }

  /// The products of the rows of `array` for some keys with each column of a buffer.
  void dot(void* array, std::int64_t depth, Range keys, const T* columns, T* to, bool accumulate) const {
    multiply({row_of(array, keys.begin, depth), depth}, columns, to, query_band, {keys.size(), depth, width_},
             accumulate);
  }

  /// Adds, for each query, the rows of `array` for some keys, times its weights.
  void add_mixture(void* array, std::int64_t depth, Range keys, const T* weights, T* to) const {
    multiply({row_of(array, keys.begin, depth), 1, depth}, weights, to, query_band, {depth, keys.size(), width_}, true);
  }

  /// Adds, for each key, the band's rows of `array`, times its weights.
  void add_to_keys(const T* weights, Range keys, void* array, std::int64_t depth, void* to) const {
    multiply({weights, query_band}, row_of(array, queries_.begin, depth), row_of(to, keys.begin, depth), depth,
             {keys.size(), queries_.size(), depth}, true);
  }

  void score(Range keys) const {
    dot(head_.keys, head_.depth, keys, packed_queries_, scores_, false);
    for (std::int64_t key = keys.begin; key < keys.end && (head_.mask != nullptr || head_.is_causal); ++key) {
      T* const row = scores_ + (key - keys.begin) * query_band;
      for (std::int64_t column = 0; column < width_ && head_.mask != nullptr; column += lanes) {
        const T* const mask = row_of(head_.mask, key, head_.mask_key_step);
        const V term = head_.mask_has_queries ? load_up_to(d, mask + queries_.begin + column, queries_.size() - column)
                                              : hn::Set(d, *mask);
        hn::Store(hn::Add(hn::Load(d, row + column), term), d, row + column);
      }
      if (head_.is_causal && key > queries_.begin) std::fill_n(row, key - queries_.begin, lowest);
    }
  }

  /// Leaves the weights of some keys in place of the scores, with the help of the notes.
  void weigh(Range keys) const {
    score(keys);
    for (std::int64_t column = 0; column < width_; column += lanes) {
      const V peak = load_up_to(d, note(0) + column, queries_.size() - column);
      const V inverse = load_up_to(d, note(1) + column, queries_.size() - column);
      for (T* at = scores_ + column; at < scores_ + keys.size() * query_band; at += query_band)
        hn::Store(hn::Mul(weight_of(d, hn::Sub(hn::Load(d, at), peak)), inverse), d, at);
    }
  }

  /// A NaN may escape the maximum, but it reaches the sum.
  static V peak_of(const T* column, std::int64_t rows, V start) {
    V peaks[4] = {start, start, start, start};
    std::int64_t row = 0;
    for (; row + 4 <= rows; row += 4) {
#pragma GCC unroll 4
      for (std::int64_t i = 0; i < 4; ++i) peaks[i] = hn::Max(peaks[i], hn::Load(d, column + (row + i) * query_band));
    }
    for (; row < rows; ++row) peaks[0] = hn::Max(peaks[0], hn::Load(d, column + row * query_band));
    return hn::Max(hn::Max(peaks[0], peaks[1]), hn::Max(peaks[2], peaks[3]));
  }

  static void scale(T* column, std::int64_t rows, V factor) {
    for (std::int64_t at = 0; at < rows * query_band; at += query_band)
      hn::Store(hn::Mul(hn::Load(d, column + at), factor), d, column + at);
  }

  const AttentionKernel& kernel_;
  const AttentionHead head_;
  const Range queries_;
  const std::int64_t width_;  ///< The columns in use, which are whole vectors.
  T* free_;
  T* const scores_;
  const T* const packed_queries_;
};

template <class T, void (Band<T>::*pass)()>
void run(const AttentionKernel& kernel, const AttentionHead& head, Range queries, std::byte* scratch) {
  Band<T> band(kernel, head, queries, scratch);
  (band.*pass)();
}

template <class T>
AttentionKernel kernel(DataType type) {
  return {run<T, &Band<T>::value>, run<T, &Band<T>::tangent>, run<T, &Band<T>::adjoint>, product_kernel(type),
          rearrange_kernel(type)};
}

AttentionKernel choose(DataType type) { return type == DataType::float32 ? kernel<float>(type) : kernel<double>(type); }

}  // namespace
}  // namespace neurtran::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace neurtran::cpu {

HWY_EXPORT(choose);
AttentionKernel attention_kernel(DataType type) { return HWY_DYNAMIC_DISPATCH(choose)(type); }

std::int64_t attention_scratch_bytes(const AttentionHead& head, DataType type) {
  return 2 * (HWY_NAMESPACE::key_block + head.depth + head.value_depth + 1) * query_band_for(size_of(type)) *
         size_of(type);
}

}  // namespace neurtran::cpu
#endif
