#include "train/distributed/block_rule.hpp"

#include <algorithm>
#include <bit>

#include "base/messages.hpp"

namespace neurtran {
namespace {

constexpr SymbolValues no_rows = with_samples(0);
constexpr std::array row_symbols{Symbol::samples, Symbol::nodes, Symbol::edges};

/// A block's work should be a dozen times what it costs by itself: starting its kernels, reading the weights, and
/// adding its sums. Large weights come from memory, which is slower. So do the sums of blocks that go together.
double block_work_on_cpu(const Plan& plan, std::int64_t sum_bytes) {
  constexpr double ratio = 12;
  constexpr double work_per_launch = 600;
  constexpr std::int64_t cached_bytes = 3 << 19;
  const bool is_cached = sum_bytes <= cached_bytes && plan.host_steps().empty();
  const double weights = plan.weights_read(Plan::main, no_rows);
  const auto bytes = static_cast<double>(sum_bytes);
  return ratio * (2 * static_cast<double>(plan.work(Plan::main, no_rows)) +
                  work_per_launch * static_cast<double>(plan.launch_count(Plan::main, no_rows)) +
                  (is_cached ? 0.5 * std::max(bytes, weights) : 2 * std::max(bytes, 2 * weights)));
}

/// A kernel must run for a while to fill a GPU, where those of a loop are mostly fused. Nor does a block gain from
/// being quicker than sending its sums.
double block_seconds_on_device(const Plan& plan, std::int64_t sum_bytes) {
  constexpr double least_seconds = 2e-3;
  constexpr double seconds_per_launch = 30e-6;
  constexpr double share_in_loops = 0.2;
  constexpr double bytes_per_second = 5e9;
  const auto steps = static_cast<double>(plan.step_count(Plan::main));
  const double in_loops = static_cast<double>(plan.launch_count(Plan::main, no_rows)) - steps;
  return least_seconds + seconds_per_launch * (steps + share_in_loops * in_loops) +
         static_cast<double>(sum_bytes) / bytes_per_second;
}

double work_per_second(const Target& target) {
  constexpr double per_multiprocessor = 2e10;
  const double tensor_cores = target.precision == Precision::bfloat16 ? 4 : target.precision == Precision::tf32 ? 2 : 1;
  return per_multiprocessor * static_cast<double>(target.device->traits().units) * tensor_cores;
}

}  // namespace

BlockRule::BlockRule(const Plan& plan, std::int64_t sum_bytes, const Target& target, std::optional<std::int64_t> given)
    : block_work_(target.device == nullptr ? block_work_on_cpu(plan, sum_bytes)
                                           : block_seconds_on_device(plan, sum_bytes) * work_per_second(target)),
      noticeable_work_(target.device == nullptr ? 2e7 : 1e-3 * work_per_second(target)),
      most_samples_(target.device == nullptr ? 0x1p12 : 0x1p24),
      given_(given),
      signature_(Text::of(block_work_, " ", given.value_or(0), " ",
                          target.device == nullptr ? "" : target.device->traits().compiler)
                     .str()) {
  constexpr std::int64_t many = 1 << 12;  // A plan rounds its work to a whole number.
  for (const Symbol symbol : row_symbols) {
    SymbolValues rows = no_rows;
    rows[index_of(symbol)] += many;
    row_work_[index_of(symbol)] =
        static_cast<double>(plan.work(Plan::main, rows) - plan.work(Plan::main, no_rows)) / many;
  }
}

double BlockRule::work_of(const SymbolValues& rows) const {
  double work = 0;
  for (const Symbol symbol : row_symbols)
    work += row_work_[index_of(symbol)] * static_cast<double>(rows[index_of(symbol)]);
  return work;
}

// The size is the least power of two of samples that have a block's work.
Cut BlockRule::cut(const Batch& batch, const Ranks& ranks) const {
  SymbolValues rows = with_samples(batch.total());
  if (batch.has_graphs()) {
    std::array members{batch.rows_in({0, batch.size()}, Symbol::nodes).end,
                       batch.rows_in({0, batch.size()}, Symbol::edges).end};
    ranks.sum({members.data(), {2}});
    rows[index_of(Symbol::nodes)] = members[0];
    rows[index_of(Symbol::edges)] = members[1];
  }
  if (given_) return {rows, std::min(*given_, batch.total())};
  const double sample_work = work_of(rows) / static_cast<double>(batch.total());
  const double samples = std::clamp(block_work_ / std::max(1.0, sample_work), 1.0, most_samples_);
  return {rows, static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(samples)))};
}

void BlockRule::warn_of_idle_ranks(const Cut& cut, std::int64_t ranks) const {
  const std::int64_t samples = sample_count.at(cut.rows);
  const std::int64_t blocks = cut.block_count();
  if (blocks >= std::min(ranks, samples) || work_of(cut.rows) < static_cast<double>(blocks) * noticeable_work_) return;
  warn("only ", blocks, " of the ", ranks, " ranks compute a batch of ", samples,
       " samples, since this network takes them in blocks of ", cut.block_size, "; a batch of ", ranks * cut.block_size,
       " keeps all of them busy; or give compile a block_size of at most ", std::max<std::int64_t>(1, samples / ranks));
}

}  // namespace neurtran
