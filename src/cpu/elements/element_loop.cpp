#include "cpu/elements/element_loop.hpp"

#include <algorithm>
#include <array>
#include <new>
#include <numeric>
#include <utility>

#include "base/data_type.hpp"
#include "base/memory.hpp"

namespace neurtran::cpu {
namespace {

constexpr std::int64_t longest_block_bytes = 4096;

/// Whether a line is worth a block of its own. The ragged end of a short one would take longer than a copy does.
bool fills_strips(Extent count, const Machine& machine) {
  return !count.is_fixed() || count.factor % (8 * machine.lanes) == 0 || count.factor >= 32 * machine.lanes;
}

/// How far ahead of a strip an operand is fetched. The hardware alone does not follow many streams, or broken ones.
std::int32_t distance_for(const ElementView& view, std::int64_t element_size) {
  const std::int64_t elements = 2048 / element_size;
  if (view.levels.size() < 2 || !view.levels[0].count.is_fixed() || view.levels[0].count.factor > 4 * elements)
    return static_cast<std::int32_t>(elements);
  const std::int64_t distance = ceil_divide(elements, view.levels[0].count.factor) * view.levels[1].step.factor;
  return view.levels[1].step.is_fixed() && std::in_range<std::int32_t>(distance) ? static_cast<std::int32_t>(distance)
                                                                                 : 0;
}

}  // namespace

/// The place of the next element in a view.
class ElementLoop::Cursor {
 public:
  Cursor(const ElementView& view, const SymbolValues& symbols, std::int64_t at) : rank_(view.levels.size()) {
    for (const Extent part : view.offsets) offset += part.at(symbols);
    for (std::size_t i = 0; i < rank_; ++i)
      levels_[i] = {view.levels[i].count.at(symbols), view.levels[i].step.at(symbols), 0};
    if (at > 0) advance(at);
  }

  [[nodiscard]] std::int64_t step() const { return levels_[0].step; }
  [[nodiscard]] std::int64_t left_in_line() const { return levels_[0].count - levels_[0].index; }
  [[nodiscard]] std::int64_t left_in_plane() const {
    return (levels_[1].count - levels_[1].index) * levels_[0].count - levels_[0].index;
  }

  /// How many lines of `length` elements start here and follow `line_step` apart.
  [[nodiscard]] std::int64_t lines_left(std::int64_t length) const {
    return rank_ > 1 && levels_[0].count == length ? levels_[1].count - levels_[1].index : 0;
  }
  [[nodiscard]] std::int64_t line_step() const { return levels_[1].step; }

  void advance(std::int64_t count) {
    for (std::size_t i = 0; i < rank_ && count > 0; ++i) {
      Level& level = levels_[i];
      std::int64_t next = level.index + count;
      count = next < level.count ? 0 : next == level.count ? 1 : next / level.count;
      next -= count * level.count;
      offset += (next - std::exchange(level.index, next)) * level.step;
    }
  }

  std::int64_t offset = 0;

  // What the buffer of a periodic operand holds.
  std::int64_t copied_from = -1;
  std::int64_t copied = 0;

 private:
  struct Level {
    std::int64_t count;
    std::int64_t step;
    std::int64_t index;
  };

  std::size_t rank_;
  std::array<Level, max_rank> levels_;
};

ElementLoop::ElementLoop(const ElementGroup& group, DataType type, std::span<const std::size_t> cached)
    : machine_(element_machine(type)), element_size_(size_of(type)), sums_(group.summed.size()) {
  std::vector<MachineOperand> operands;
  std::int64_t period = machine_.lanes;
  std::int64_t line = 0;  // If an operand cuts the blocks into lines anyway, one that repeats with them needs no copy.
  for (const ElementGroup::Load& load : group.loads) {
    const auto& levels = load.view.levels;
    if (levels.size() > 1 && !levels[1].step.is_empty() && fills_strips(levels[0].count, machine_))
      line = levels[0].count.factor;
  }
  const auto add = [&](std::size_t array, const ElementView& view, bool is_store) {
    MachineOperand& operand = operands.emplace_back(add_operand(array, view, is_store, line, period));
    const bool is_copied =
        !moving_.empty() && moving_.back().base == operand.base && moving_.back().kind != Moving::in_place;
    if (!operand.is_scalar && !is_copied && std::ranges::count(cached, array) == 0)
      operand.ahead = distance_for(view, element_size_);
  };
  for (const ElementGroup::Load& load : group.loads) add(load.array, load.view, false);
  for (const ElementGroup::Store& store : group.stores) add(store.array, store.view, true);
  for (std::size_t i = 0; i < sums_; ++i) operands.push_back({operands.size() + 1, -1});
  program_ = assemble(group, operands, machine_.strip);

  const auto take = [&](std::int64_t bytes) {
    return std::exchange(scratch_bytes_, scratch_bytes_ + round_up(bytes, cache_line));
  };
  take(program_.temporaries * machine_.strip * element_size_);
  bases_ = take((std::ssize(operands) + 1) * std::int64_t{sizeof(void*)});
  cursors_ = take(std::ssize(moving_) * std::int64_t{sizeof(Cursor)});
  const std::int64_t longest = longest_block_bytes / element_size_;
  if (std::lcm(period, machine_.strip) <= longest) period = std::lcm(period, machine_.strip);
  for (Moving& operand : moving_) {
    if (operand.kind == Moving::in_place) continue;
    if (operand.most == 0) operand.most = block_ = longest / period * period;
    operand.buffer = take((operand.most + machine_.lanes) * element_size_);
  }
}

// A block holds a whole number of `period`s, which is a multiple of the lines of the periodic operands.
MachineOperand ElementLoop::add_operand(std::size_t array, const ElementView& view, bool is_store, std::int64_t line,
                                        std::int64_t& period) {
  const std::size_t base = 1 + contiguous_.size() + moving_.size();
  if (view.is_dense() || (view.levels.size() == 1 && view.levels[0].step.is_empty() && view.offsets.empty())) {
    contiguous_.push_back({base, array, view.is_dense() ? element_size_ : 0});
    return {base, view.is_dense() ? -1 : 0, 0, !view.is_dense()};
  }
  const auto [count, step] = view.levels[0];
  const auto is_long = [&](Extent length) { return !length.is_fixed() || length.factor >= 4 * machine_.lanes; };
  const bool repeats = count.factor != line && view.levels.size() > 1 && view.levels[1].step.is_empty() &&
                       count.is_fixed() && count.factor < machine_.strip && is_long(view.levels[1].count * count);
  if (repeats && machine_.strip % count.factor == 0) {
    moving_.push_back({Moving::periodic, base, array, view, 0, machine_.strip});
    return {base, static_cast<std::int32_t>(machine_.strip - 1)};
  }
  if (repeats && std::lcm(period, count.factor) * element_size_ <= longest_block_bytes) {
    period = std::lcm(period, count.factor);
    moving_.push_back({Moving::periodic, base, array, view});
    return {base, -1};
  }
  const bool stays =
      is_store || ((step == 1 || step.is_empty()) && (fills_strips(count, machine_) || view.levels.size() == 1));
  moving_.push_back({stays ? Moving::in_place : Moving::gathered, base, array, view});
  return {base, stays && step.is_empty() ? 0 : -1, 0, stays && step.is_empty()};
}

inline void* ElementLoop::address(const Moving& operand, Cursor& cursor, void* array, std::int64_t count,
                                  std::byte* scratch) const {
  if (operand.kind == Moving::in_place || (cursor.step() == 1 && count <= cursor.left_in_line()))
    return advance(array, cursor.offset, element_size_);
  std::byte* const buffer = scratch + operand.buffer;
  count = std::min(count, operand.most);
  if (operand.kind == Moving::periodic && cursor.copied_from == cursor.offset && cursor.copied >= count) return buffer;
  cursor.copied_from = cursor.offset;
  cursor.copied = count;
  Cursor source = cursor;
  for (std::int64_t done = 0, length = 0; done < count; done += length) {
    length = std::min(count - done, source.left_in_line());
    const std::int64_t lines = source.left_in_line() == length
                                   ? std::clamp<std::int64_t>(source.lines_left(length), 1, (count - done) / length)
                                   : 1;
    machine_.gather(advance(array, source.offset, element_size_), source.step(), length,
                    lines > 1 ? source.line_step() : 0, lines, buffer + done * element_size_);
    source.advance(length *= lines);
  }
  return buffer;
}

void ElementLoop::run(void* const* arrays, const SymbolValues& symbols, Range elements, std::byte* scratch,
                      std::byte* summed, std::int64_t summed_bytes) const {
  if (elements.empty()) return;
  auto** const bases = reinterpret_cast<void**>(scratch + bases_);
  auto* const cursors = reinterpret_cast<Cursor*>(scratch + cursors_);
  const std::size_t first_sum = 1 + contiguous_.size() + moving_.size();
  bases[0] = scratch;
  for (std::size_t i = 0; i < moving_.size(); ++i) new (cursors + i) Cursor(moving_[i].view, symbols, elements.begin);
  for (std::int64_t at = elements.begin;;) {
    std::int64_t count = std::min(block_, elements.end - at);
    for (std::size_t i = 0; i < moving_.size(); ++i) {
      if (moving_[i].kind == Moving::in_place) count = std::min(count, cursors[i].left_in_line());
      if (moving_[i].kind == Moving::periodic) count = std::min(count, cursors[i].left_in_plane());
    }
    for (const Contiguous& operand : contiguous_)
      bases[operand.base] = advance(arrays[operand.array], at, operand.element_size);
    for (std::size_t i = 0; i < moving_.size(); ++i)
      bases[moving_[i].base] = address(moving_[i], cursors[i], arrays[moving_[i].array], count, scratch);
    for (std::size_t i = 0; i < sums_; ++i) {
      bases[first_sum + i] =
          summed + static_cast<std::int64_t>(i) * summed_bytes + (at - elements.begin) * element_size_;
    }
    machine_.run(program_.instructions, bases, count);
    // Where the block was a whole line of every operand, the next lines follow at even steps.
    std::int64_t lines = moving_.empty() ? 0 : max_elements;
    for (std::size_t i = 0; i < moving_.size() && lines > 1; ++i)
      lines = moving_[i].kind == Moving::in_place ? std::min(lines, cursors[i].lines_left(count)) : 0;
    if (lines > 1) {
      lines = std::min(lines, (elements.end - at) / count);
      for (std::int64_t line = 1; line < lines; ++line) {
        const auto move = [&](std::size_t base, std::int64_t bytes) { bases[base] = advance(bases[base], bytes, 1); };
        for (const Contiguous& operand : contiguous_) move(operand.base, count * operand.element_size);
        for (std::size_t i = 0; i < moving_.size(); ++i) move(moving_[i].base, cursors[i].line_step() * element_size_);
        for (std::size_t i = 0; i < sums_; ++i) move(first_sum + i, count * element_size_);
        machine_.run(program_.instructions, bases, count);
      }
      count *= lines;
    }
    at += count;
    if (at == elements.end) return;
    for (std::size_t i = 0; i < moving_.size(); ++i) cursors[i].advance(count);
  }
}

}  // namespace neurtran::cpu
