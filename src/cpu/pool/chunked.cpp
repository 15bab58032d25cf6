// A global pooling of a large field. The field is cut into a fixed number of parts, which threads can share, and each
// part into chunks that are staged. The parts are joined in order, in float64.
#include <algorithm>
#include <array>
#include <cmath>

#include "base/data_type.hpp"
#include "base/team.hpp"
#include "cpu/pool/boxes.hpp"
#include "cpu/pool/kernels.hpp"
#include "cpu/pool/staging_buffers.hpp"
#include "cpu/reduce.hpp"

namespace neurtran::cpu {
namespace {

constexpr std::int64_t parts = 128;

/// What the cells so far amount to, in one channel.
struct Partial {
  double value = 0;
  double total = 0;  ///< Of the weights; zero only if no cell has counted yet.
  std::int64_t place = 0;
};

using Partials = std::array<Partial, max_block_pitch>;

/// The threads that share a window, and where they put the results of its parts.
struct Team : Share {
  Partials* results;
};

class Chunked final : public PoolKernel {
 public:
  explicit Chunked(const PoolJob& job)
      : is_max_(job.rule.mode == PoolMode::max),
        type_(computed_type(job)),
        pitch_(block_pitch(job)),
        extents_(input_extents(job)),
        chunks_(cut(block_budget(job) / 2 / pitch_)),
        stage_(job, chunks_.width() * chunks_.rows() * pitch_, pitch_),
        reduce_(is_max_ ? maximum_kernel(type_) : reduce_kernel(type_)) {}

  [[nodiscard]] std::int64_t scratch_bytes() const override { return stage_.bytes(); }
  [[nodiscard]] std::int64_t shared_bytes() const override { return parts * std::int64_t{sizeof(Partials)}; }

  void run(const PoolArrays& arrays, Share share, Scratch scratch) const override {
    const Buffers buffers = stage_.buffers_in(scratch.own);
    const std::int64_t inner = stage_.job().inner;
    const std::int64_t strips = ceil_divide(inner, pitch_);
    const std::int64_t items = arrays.outer * strips;
    const bool shares_parts = items < 8 * share.count && items % share.count != 0;
    const Range mine = shares_parts ? Range{0, items} : share.of(items);
    for (std::int64_t item = mine.begin; item < mine.end; ++item) {
      const std::int64_t channel = item % strips * pitch_;
      const Block window{{item / strips, item / strips + 1},
                         {Range{0, 1}, Range{0, 1}, Range{0, 1}},
                         {channel, std::min(inner, channel + pitch_)},
                         pitch_};
      run_window(arrays, window, {shares_parts ? share : Share{}, reinterpret_cast<Partials*>(scratch.shared)},
                 buffers);
    }
  }

 private:
  static Stencil::Triple input_extents(const PoolJob& job) {
    const auto axes = three_axes(job.rule.placement);
    return {axes[0].input, axes[1].input, axes[2].input};
  }

  /// The cells of a chunk follow each other.
  [[nodiscard]] Boxes cut(std::int64_t cells) const { return {extents_, cells, cells / extents_[2]}; }

  /// Calls `visit(cells, first)` for the chunks of a share. `first` is the number of a chunk's first cell.
  template <class Visitor>
  void for_each_chunk(Block block, Share share, const Visitor& visit) const {
    chunks_.for_each(1, share, [&](const Box& box) {
      block.axes = {box[1], box[2], box[3]};
      visit(block, flat_index({box[1].begin, box[2].begin, box[3].begin}, extents_));
    });
  }

  void join(Partial& sofar, const Partial& next) const {
    if (!is_max_) {
      sofar = {sofar.value + next.value, sofar.total + next.total};
    } else if (next.total > 0 && (sofar.total == 0 || next.value > sofar.value || std::isnan(next.value))) {
      sofar = next;
    }
  }

  void pool_chunk(const PoolArrays& arrays, const Block& cells, const Buffers& buffers) const {
    const auto reduce = [&](const void* source, void* target, void* places) {
      reduce_({source, target, 1, cells.cells(), pitch_, 1, static_cast<std::int32_t*>(places)}, Share{});
    };
    if (buffers.weights != nullptr) {
      stage_.load_weights(arrays, cells, buffers.weights);
      reduce(buffers.weights, buffers.totals, buffers.first_valid);
    }
    if (buffers.values != nullptr) {
      stage_.load_terms(arrays, cells, buffers);
      reduce(buffers.terms, buffers.values, buffers.places);
      stage_.settle_places(pitch_, buffers);
    }
  }

  template <class T>
  [[nodiscard]] Partials pool_part(const PoolArrays& arrays, const Block& window, std::int64_t part,
                                   const Buffers& buffers) const {
    const auto* const values = static_cast<const T*>(buffers.values);
    const auto* const totals = static_cast<const T*>(buffers.totals);
    const auto* const places = static_cast<const std::int32_t*>(buffers.places);
    Partials partials;
    for_each_chunk(window, {part, parts}, [&](const Block& cells, std::int64_t first) {
      pool_chunk(arrays, cells, buffers);
      for (std::size_t i = 0; std::cmp_less(i, window.channels.size()); ++i) {
        join(partials[i], {values == nullptr ? 0 : values[i], totals == nullptr ? 1 : totals[i],
                           places == nullptr ? 0 : first + places[i]});
      }
    });
    return partials;
  }

  /// Every thread of `team` ends up with the window's results in its buffers.
  template <class T>
  void pool_window(const PoolArrays& arrays, const Block& window, const Team& team, const Buffers& buffers) const {
    const Range mine = team.of(team.count > 1 ? parts : 0);
    for (std::int64_t part = mine.begin; part < mine.end; ++part)
      team.results[part] = pool_part<T>(arrays, window, part, buffers);
    wait_for_team(team);
    Partials whole;
    for (std::int64_t part = 0; part < parts; ++part) {
      const Partials& next = team.count > 1 ? team.results[part] : pool_part<T>(arrays, window, part, buffers);
      for (std::size_t i = 0; std::cmp_less(i, window.channels.size()); ++i) join(whole[i], next[i]);
    }
    wait_for_team(team);
    for (std::size_t i = 0; std::cmp_less(i, pitch_); ++i) {
      if (buffers.values != nullptr) static_cast<T*>(buffers.values)[i] = static_cast<T>(whole[i].value / divisor());
      if (buffers.totals != nullptr) static_cast<T*>(buffers.totals)[i] = static_cast<T>(whole[i].total);
      if (buffers.places != nullptr)
        static_cast<std::int32_t*>(buffers.places)[i] = static_cast<std::int32_t>(whole[i].place);
    }
  }

  /// With weights, it is their total that divides, at a later step.
  [[nodiscard]] double divisor() const {
    const bool divides = stage_.job().rule.mode == PoolMode::average && stage_.job().weighting == Weighting::none;
    return divides ? static_cast<double>(extents_[0] * extents_[1] * extents_[2]) : 1;
  }

  template <class T>
  void spread(const Block& cells, std::int64_t first, const Buffers& buffers) const {
    const auto* const gradient = static_cast<const T*>(buffers.gradient);
    auto* const terms = static_cast<T*>(buffers.terms);
    const std::int64_t size = cells.size();
    for (std::int64_t i = 0; i < pitch_; ++i) terms[i] = is_max_ ? 0 : gradient[i] / static_cast<T>(divisor());
    for (std::int64_t done = pitch_; done < size; done *= 2)
      std::copy_n(terms, std::min(done, size - done), terms + done);
    for (std::int64_t i = 0; is_max_ && i < cells.channels.size(); ++i) {
      const std::int64_t cell = static_cast<const std::int32_t*>(buffers.places)[i] - first;
      if (Range{0, cells.cells()}.contains(cell)) terms[cell * pitch_ + i] = gradient[i];
    }
  }

  void run_window(const PoolArrays& arrays, const Block& window, const Team& team, const Buffers& buffers) const {
    with_real_type(type_, [&]<class T>(T) {
      if (buffers.values != nullptr || buffers.totals != nullptr) pool_window<T>(arrays, window, team, buffers);
      if (stage_.job().pass == PoolPass::forward) {
        if (team.index == 0) stage_.write_output(arrays, window, buffers);
        return;
      }
      stage_.load_gradient(arrays, window, buffers);
      for_each_chunk(window, team, [&](const Block& cells, std::int64_t first) {
        spread<T>(cells, first, buffers);
        if (buffers.own_weights != nullptr) stage_.load_weights(arrays, cells, buffers.own_weights);
        stage_.write_gradient(arrays, cells, buffers);
      });
    });
  }

  bool is_max_;
  DataType type_;
  std::int64_t pitch_;
  Stencil::Triple extents_;
  Boxes chunks_;
  StagingBuffers stage_;
  ReduceKernel reduce_;
};

}  // namespace

PoolKernelRow chunked_kernel() {
  const auto takes = [](const PoolJob& job) {
    return job.pass != PoolPass::pick && job.is_global() &&
           (job.rule.mode != PoolMode::max || job.rule.place_type() == DataType::int32);
  };
  const auto gains = [](const PoolJob& job) {
    constexpr std::int64_t large_field = 1 << 15;  // No less than the largest array that is staged whole.
    const std::int64_t cells = tap_count(job.rule.placement);
    const bool only_repeats = job.pass == PoolPass::backward && job.rule.mode != PoolMode::max;
    return job.needs_staging() && !is_global_maximum_without_places(job)
               ? cells * block_pitch(job) > 2 * block_budget(job)
               : cells > large_field && !only_repeats;
  };
  return {"chunked", takes, make_pool_kernel<Chunked>, gains, true};
}

}  // namespace neurtran::cpu
