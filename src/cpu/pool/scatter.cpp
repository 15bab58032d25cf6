#include "cpu/pool/scatter.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include "base/array.hpp"
#include "base/data_type.hpp"
#include "base/team.hpp"
#include "cpu/convert.hpp"

namespace neurtran::cpu {
namespace {

constexpr std::int64_t block = 512;

/// A stretch tests every block of its outer array, so it grows with a very large one.
std::int64_t stretch_for(std::int64_t size_of_one) { return std::max<std::int64_t>(1 << 15, size_of_one >> 10); }

/// What stands for a block that holds a position out of its range.
constexpr Range stray{-1, -1};

/// The positions of at most one block.
template <class Index>
class PositionReader {
 public:
  explicit PositionReader(const ConstView& positions) : view_(positions) {}  // NOLINT(*-member-init): a buffer.

  const Index* operator()(Range elements) {
    const auto* const data = static_cast<const Index*>(view_.data());
    if (view_.is_dense()) return data + elements.begin;
    for_each_line(view_, elements, [&](std::int64_t offset, std::int64_t step, std::int64_t done, std::int64_t count) {
      for (std::int64_t i = 0; i < count; ++i) copy_.data()[done + i] = data[offset + i * step];
    });
    return copy_.data();
  }

 private:
  const ConstView& view_;
  std::array<Index, block> copy_;
};

/// An array whose elements are wanted as `T`: in place if it holds them so, and otherwise through a buffer.
template <class T>
class Values {
 public:
  Values(const ConstView& view, Quantization own, Quantization other)
      : view_(view),
        in_place_(view.is_dense() && view.type() == data_type_of<T>()),
        coding_(coding_of(own, other)),
        converter_(converter(view.type(), data_type_of<T>())) {}

  [[nodiscard]] T* place_for(Range elements, T* buffer) const {
    return in_place_ ? static_cast<T*>(at(elements.begin)) : buffer;
  }

  void load(Range elements, T* to) const {
    for_each_line(view_, elements, [&](std::int64_t offset, std::int64_t step, std::int64_t done, std::int64_t count) {
      if (at(offset) != to + done) converter_.load(at(offset), {{}, {count, step, 1}}, coding_, to + done);
    });
  }

  void store(const T* from, Range elements) const {
    for_each_line(view_, elements, [&](std::int64_t offset, std::int64_t step, std::int64_t done, std::int64_t count) {
      if (at(offset) != from + done) converter_.store(from + done, {{}, {count, step, 1}}, coding_, at(offset));
    });
  }

 private:
  [[nodiscard]] void* at(std::int64_t offset) const { return advance(const_cast<void*>(view_.data()), offset, size_); }

  const ConstView& view_;
  std::int64_t size_ = size_of(view_.type());
  bool in_place_;
  Coding coding_;
  Converter converter_;
};

template <class T, class Index>
class Scattering {
 public:
  Scattering(const Scatter& job, std::byte* shared) : job_(job), reaches_(reinterpret_cast<Range*>(shared)) {}

  bool run(Share share, T* buffer) {
    const Range blocks = share.of(blocks_);
    for (std::int64_t i = blocks.begin; i < blocks.end; ++i) reaches_[i] = reach_of(elements_of(i));
    wait_for_team(share);
    if (std::count(reaches_, reaches_ + blocks_, stray) > 0) return false;
    if (job_.pass == ScatterPass::fetch) {
      values_.fill(0);
      for (std::int64_t i = blocks.begin; i < blocks.end; ++i) pooled_.store(values_.data(), elements_of(i));
      wait_for_team(share);
    }
    const Range mine = share.of(job_.unpooled.size(), 16);
    for (std::int64_t at = mine.begin; at < mine.end; at += stretch_for(unpooled_size_)) {
      const Range stretch{at, std::min(mine.end, at + stretch_for(unpooled_size_))};
      job_.pass == ScatterPass::fetch ? fetch(stretch, buffer) : spread(stretch, buffer);
    }
    return true;
  }

 private:
  [[nodiscard]] Range elements_of(std::int64_t number) const {
    return {number * block, std::min(job_.pooled.size(), (number + 1) * block)};
  }

  /// The elements of `unpooled` that a block's positions lie among.
  Range reach_of(Range elements) {
    const Index* const positions = read_(elements);
    const std::int64_t origin = job_.origin;
    const std::int64_t none = job_.no_position;
    Range reach{job_.unpooled.size(), 0};
    for (std::int64_t outer = elements.begin / pooled_size_; outer * pooled_size_ < elements.end; ++outer) {
      const Range part = intersect(elements, {outer * pooled_size_, (outer + 1) * pooled_size_});
      Index least = std::numeric_limits<Index>::max();
      Index most = std::numeric_limits<Index>::min();
      for (std::int64_t i = part.begin - elements.begin; i < part.end - elements.begin; ++i) {
        least = std::min(least, positions[i] == none ? least : positions[i]);
        most = std::max(most, positions[i] == none ? most : positions[i]);
      }
      if (least > most) continue;
      const Range allowed{origin + outer * unpooled_size_, origin + (outer + 1) * unpooled_size_};
      if (!allowed.contains(least) || !allowed.contains(most)) return stray;
      reach = {std::min<std::int64_t>(reach.begin, least - origin), most - origin + 1};
    }
    return reach;
  }

  /// The blocks of the outer arrays that a stretch lies in.
  [[nodiscard]] Range blocks_near(Range stretch) const {
    return {stretch.begin / unpooled_size_ * pooled_size_ / block,
            ceil_divide(ceil_divide(stretch.end, unpooled_size_) * pooled_size_, block)};
  }

  void spread(Range stretch, T* buffer) {
    T* const target = unpooled_.place_for(stretch, buffer);
    std::fill_n(target, stretch.size(), T{0});
    const Range blocks = blocks_near(stretch);
    const Range wanted{job_.origin + stretch.begin, job_.origin + stretch.end};
    const bool adds = job_.pass == ScatterPass::add;
    for (std::int64_t number = blocks.begin; number < blocks.end; ++number) {
      if (intersect(reaches_[number], stretch).empty()) continue;
      const Range elements = elements_of(number);
      const Index* const positions = read_(elements);
      T* const values = pooled_.place_for(elements, values_.data());
      pooled_.load(elements, values);
      for (std::int64_t i = 0; i < elements.size(); ++i) {
        if (!wanted.contains(positions[i])) continue;
        T& cell = target[positions[i] - wanted.begin];
        cell = adds ? cell + values[i] : values[i];
      }
    }
    unpooled_.store(target, stretch);
  }

  /// From the last element to the first, each takes its value out of a copy, and leaves none for an earlier one.
  void fetch(Range stretch, T* buffer) {
    unpooled_.load(stretch, buffer);
    const Range blocks = blocks_near(stretch);
    const Range wanted{job_.origin + stretch.begin, job_.origin + stretch.end};
    for (std::int64_t number = blocks.end; number-- > blocks.begin;) {
      if (intersect(reaches_[number], stretch).empty()) continue;
      const Range elements = elements_of(number);
      const Index* const positions = read_(elements);
      for (std::int64_t i = elements.size(); i-- > 0;) {
        if (!wanted.contains(positions[i])) continue;
        const Range element{elements.begin + i, elements.begin + i + 1};
        T* const value = pooled_.place_for(element, values_.data());
        *value = std::exchange(buffer[positions[i] - wanted.begin], T{0});
        if (value == values_.data()) pooled_.store(value, element);
      }
    }
  }

  const Scatter& job_;
  Range* reaches_;  ///< By block.
  std::int64_t blocks_ = ceil_divide(job_.pooled.size(), block);
  std::int64_t pooled_size_ = job_.pooled.size() / job_.outer;
  std::int64_t unpooled_size_ = job_.unpooled.size() / job_.outer;
  PositionReader<Index> read_{job_.positions};
  Values<T> pooled_{job_.pooled, job_.pooled_scale, job_.unpooled_scale};
  Values<T> unpooled_{job_.unpooled, job_.unpooled_scale, job_.pooled_scale};
  std::array<T, block> values_{};
};

}  // namespace

std::int64_t Scatter::scratch_bytes(std::int64_t unpooled_size_of_one) {
  return round_up(stretch_for(unpooled_size_of_one) * std::int64_t{sizeof(double)}, cache_line);
}

std::int64_t Scatter::shared_bytes(std::int64_t pooled_size) {
  return ceil_divide(pooled_size, block) * std::int64_t{sizeof(Range)};
}

bool Scatter::run(Share share, Scratch scratch) const {
  return with_real_type(pooled.type() == DataType::float64 ? DataType::float64 : DataType::float32, [&]<class T>(T) {
    return with_index_type(positions.type(), [&]<class Index>(Index) {
      return Scattering<T, Index>(*this, scratch.shared).run(share, reinterpret_cast<T*>(scratch.own));
    });
  });
}

void require_positions(const ConstView& positions, std::int64_t origin, std::int64_t outer, std::int64_t size) {
  with_index_type(positions.type(), [&]<class Index>(Index) {
    for (std::int64_t i = 0; i < positions.size(); ++i) {
      const std::int64_t value = static_cast<const Index*>(positions.data())[offset_of(positions, i)];
      const std::int64_t first = origin + i / (positions.size() / outer) * size;
      if (value != origin - 1 && !Range{first, first + size}.contains(value))
        invalid("element ", Position{i}, " of indices must be from ", first, " to ", first + size - 1, ", but is ",
                value);
    }
  });
}

}  // namespace neurtran::cpu
