#include "cpu/pool/staging_buffers.hpp"

#include <algorithm>
#include <limits>

#include "base/data_type.hpp"
#include "base/memory.hpp"

namespace neurtran::cpu {
namespace {

/// Calls `visit(element, entry)` for each element of the block in the field, with its entry in `buffer`.
template <class Stored, class Entry, class Visitor>
void for_each_element(const Field& field, const Block& block, Entry* buffer, const Visitor& visit) {
  for_each_lines(field, block, [&](std::int64_t offset, std::int64_t place, Lines lines) {
    for (std::int64_t row = 0; row < lines.rows.count; ++row) {
      Stored* const elements = static_cast<Stored*>(field.data) + offset + row * lines.rows.source;
      Entry* const entries = buffer + place + row * lines.rows.target;
      for (std::int64_t i = 0; i < lines.line.count; ++i) visit(elements[i * lines.line.source], entries[i]);
    }
  });
}

bool is_max(const PoolJob& job) { return job.rule.mode == PoolMode::max; }

}  // namespace

// Powers of float32 values would overflow and underflow in float32, and long sums of integers would not be exact.
DataType computed_type(const PoolJob& job) {
  constexpr std::int64_t longest_exact_sum = 1 << 14;
  const bool is_wide = job.type == DataType::float64 || job.weighting == Weighting::float64 || job.rule.power != 0 ||
                       (is_quantized(job.type) && tap_count(job.rule.placement) > longest_exact_sum);
  return is_wide ? DataType::float64 : DataType::float32;
}

std::int64_t block_budget(const PoolJob& job) { return (64 << 10) / size_of(computed_type(job)); }

std::int64_t block_pitch(const PoolJob& job) {
  // Whole pixels follow each other in memory. But a large window needs many of them in a block.
  const std::int64_t most =
      job.is_global() || tap_count(job.rule.placement) > 9 ? max_block_pitch : 2 * max_block_pitch;
  return std::min(job.inner, round_up(ceil_divide(job.inner, ceil_divide(job.inner, most)), 16));
}

StagingBuffers::StagingBuffers(const PoolJob& job, std::int64_t cells, std::int64_t windows)
    : job_(job),
      computed_(computed_type(job)),
      cells_(cells),
      windows_(windows),
      values_(converter(job.type, computed_)),
      weights_(converter(job.weighting == Weighting::float64 ? DataType::float64 : DataType::float32, computed_)),
      terms_(terms_for(computed_)) {}

bool StagingBuffers::pools_input(const PoolJob& job) {
  return job.pass == PoolPass::forward || job.rule.power != 0 || (is_max(job) && job.places == PlaceFormat::none);
}

bool StagingBuffers::pools_weights(const PoolJob& job) {
  return job.weighting != Weighting::none && (pools_input(job) || job.rule.mode == PoolMode::average);
}

/// Calls `place(member, bytes)` for each buffer that the job needs.
template <class Place>
void StagingBuffers::lay_out(const Place& place) const {
  const bool backward = job_.pass == PoolPass::backward;
  const bool has_places = is_max(job_) && (backward || job_.places != PlaceFormat::none);
  const auto add = [&](bool is_needed, auto member, std::int64_t count, DataType type) {
    if (is_needed) place(member, round_up(count * size_of(type), cache_line));
  };
  add(true, &Buffers::terms, cells_, computed_);
  add(pools_weights(job_), &Buffers::weights, cells_, computed_);
  add(backward && job_.rule.power != 0, &Buffers::own_cells, cells_, computed_);
  add(backward && job_.weighting != Weighting::none, &Buffers::own_weights, cells_, computed_);
  add(pools_input(job_), &Buffers::values, windows_, computed_);
  add(pools_weights(job_), &Buffers::totals, windows_, computed_);
  add(backward, &Buffers::gradient, windows_, computed_);
  add(has_places, &Buffers::places, windows_, job_.rule.place_type());
  add(has_places && pools_weights(job_), &Buffers::first_valid, windows_, job_.rule.place_type());
  add(job_.has_positions(), &Buffers::positions, windows_, DataType::int64);
}

std::int64_t StagingBuffers::bytes() const {
  std::int64_t total = 0;
  lay_out([&](auto /*member*/, std::int64_t bytes) { total += bytes; });
  return total;
}

Buffers StagingBuffers::buffers_in(std::byte* scratch) const {
  Buffers buffers{.rest = scratch};
  lay_out([&]<class T>(T* Buffers::* member, std::int64_t bytes) {
    buffers.*member = reinterpret_cast<T*>(std::exchange(buffers.rest, buffers.rest + bytes));
  });
  return buffers;
}

void StagingBuffers::load(const Field& field, const Converter& converter, const Block& block, void* to) const {
  const std::int64_t stored_size = size_of(field.type);
  const std::int64_t size = size_of(computed_);
  for_each_lines(field, block, [&](std::int64_t offset, std::int64_t place, const Lines& lines) {
    converter.load(advance(field.data, offset, stored_size), lines, {job_.rule.input.zero_point},
                   advance(to, place, size));
  });
}

void StagingBuffers::store(const void* from, const Block& block, const Field& field) const {
  const Coding coding = coding_of(job_.rule.output, job_.rule.input);
  const std::int64_t stored_size = size_of(field.type);
  const std::int64_t size = size_of(computed_);
  for_each_lines(field, block, [&](std::int64_t offset, std::int64_t place, const Lines& lines) {
    values_.store(advance(from, place, size), lines, coding, advance(field.data, offset, stored_size));
  });
}

void StagingBuffers::load_weights(const PoolArrays& arrays, const Block& cells, void* to) const {
  with_real_type(computed_, [&]<class T>(T) {
    const std::span weights(static_cast<T*>(to), static_cast<std::size_t>(cells.size()));
    if (arrays.weights) {
      load(arrays.weights, weights_, cells, to);
    } else {
      std::ranges::fill(weights, T{1});
    }
    if (arrays.weights && is_max(job_)) {
      for (T& weight : weights) weight = weight > 0 ? T{1} : T{0};
    }
  });
  if (!arrays.mask) return;
  for_each_lines(arrays.mask, cells, [&](std::int64_t offset, std::int64_t place, const Lines& lines) {
    terms_.mask(advance(arrays.mask.data, offset, size_of(arrays.mask.type)), arrays.mask.type, lines,
                advance(to, place, size_of(computed_)));
  });
}

void StagingBuffers::load_terms(const PoolArrays& arrays, const Block& cells, const Buffers& buffers) const {
  load(job_.pass == PoolPass::forward ? arrays.source : arrays.input, values_, cells, buffers.terms);
  terms_.prepare(job_.rule, cells.size(), buffers.terms, buffers.weights);
}

void StagingBuffers::settle_places(std::int64_t count, const Buffers& buffers) const {
  if (buffers.first_valid == nullptr) return;
  with_real_type(computed_, [&]<class T>(T) {
    with_place_type(job_.rule, [&]<class Place>(Place) {
      for (std::int64_t i = 0; i < count; ++i) {
        if (static_cast<const T*>(buffers.values)[i] == -std::numeric_limits<T>::infinity())
          static_cast<Place*>(buffers.places)[i] = static_cast<const Place*>(buffers.first_valid)[i];
      }
    });
  });
}

/// Turns `places` into `positions`, for a block with one range along each axis.
void StagingBuffers::locate(const Block& windows, const PoolArrays& arrays, const Buffers& buffers) const {
  const auto [depth, height, width] = three_axes(job_.rule.placement);
  const Stencil::Triple pitches = job_.rule.column_major ? Stencil::Triple{1, depth.input, depth.input * height.input}
                                                         : Stencil::Triple{height.input * width.input, width.input, 1};
  const Stencil::Triple extents = windows.extents();
  const Stencil::Triple first{windows.axes[0].begin()->begin, windows.axes[1].begin()->begin,
                              windows.axes[2].begin()->begin};
  const auto rows = static_cast<std::uint32_t>(height.kernel);
  const auto columns = static_cast<std::uint32_t>(width.kernel);
  with_place_type(job_.rule, [&]<class Place>(Place) {
    for (std::int64_t row = 0; row < windows.outer.size() * extents[0] * extents[1]; ++row) {
      const std::int64_t outer = windows.outer.begin + row / extents[1] / extents[0];
      const Stencil::Triple window{first[0] + row / extents[1] % extents[0], first[1] + row % extents[1], first[2]};
      for (std::int64_t column = 0; column < extents[2]; ++column) {
        for (std::int64_t channel = 0; channel < windows.channels.size(); ++channel) {
          const std::int64_t at = (row * extents[2] + column) * windows.pitch + channel;
          const auto tap = static_cast<std::uint32_t>(static_cast<const Place*>(buffers.places)[at]);
          const std::int64_t cell = outer * depth.input * height.input * width.input +
                                    depth.cell_of(window[0], tap / columns / rows) * pitches[0] +
                                    height.cell_of(window[1], tap / columns % rows) * pitches[1] +
                                    width.cell_of(window[2] + column, tap % columns) * pitches[2];
          buffers.positions[at] = arrays.origin + cell * job_.inner + windows.channels.begin + channel;
        }
      }
    }
  });
  with_real_type(computed_, [&]<class T>(T) {
    for (std::int64_t i = 0; buffers.totals != nullptr && i < windows.size(); ++i) {
      if (static_cast<const T*>(buffers.totals)[i] == 0) buffers.positions[i] = arrays.no_position;
    }
  });
}

void StagingBuffers::write_output(const PoolArrays& arrays, const Block& windows, const Buffers& buffers) const {
  terms_.finish(job_.rule, windows.size(), buffers.values, buffers.totals, arrays.fill / job_.rule.input.scale);
  store(buffers.values, windows, arrays.target);
  const auto write_places = [&]<class Stored, class Entry>(Stored, const Entry* from) {
    for_each_element<Stored>(arrays.places, windows, from,
                             [](Stored& place, Entry entry) { place = static_cast<Stored>(entry); });
  };
  if (job_.has_positions()) {
    locate(windows, arrays, buffers);
    with_index_type(arrays.places.type, [&](auto zero) { write_places(zero, buffers.positions); });
  } else if (job_.places == PlaceFormat::taps) {
    with_place_type(job_.rule,
                    [&]<class Place>(Place zero) { write_places(zero, static_cast<Place*>(buffers.places)); });
  }
}

void StagingBuffers::load_gradient(const PoolArrays& arrays, const Block& windows, const Buffers& buffers) const {
  load(arrays.source, values_, windows, buffers.gradient);
  terms_.unfinish(job_.rule, windows.size(), buffers.gradient, buffers.values, buffers.totals);
  if (job_.places != PlaceFormat::taps) return;
  with_place_type(job_.rule, [&]<class Place>(Place) {
    for_each_element<Place>(arrays.places, windows, static_cast<Place*>(buffers.places),
                            [](Place place, Place& entry) { entry = place; });
  });
}

void StagingBuffers::write_gradient(const PoolArrays& arrays, const Block& cells, const Buffers& buffers) const {
  if (buffers.own_cells != nullptr) load(arrays.input, values_, cells, buffers.own_cells);
  terms_.unprepare(job_.rule, cells.size(), buffers.terms, buffers.own_cells, buffers.own_weights);
  store(buffers.terms, cells, arrays.target);
}

}  // namespace neurtran::cpu
