#include "train/data/reader.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "base/data_type.hpp"

namespace neurtran {

Reader::Reader(const Examples& examples, const Ranks& ranks, Buffering buffering)
    : examples_(examples), census_(std::make_shared<Ranks::Census>(examples.census(ranks))), buffering_(buffering) {
  if (buffering.bytes < 1) invalid("buffer_bytes must be at least 1, but is ", buffering.bytes);
  for (const Examples::Field& field : examples.fields()) {
    if (!field.source) continue;
    has_sources_ = true;
    if (buffering.calls_host && field.source->form().needs_host_idle) buffering_.reads_ahead = false;
    row_bytes_ += field.row_size() * size_of(field.rows.type());
    chunk_ = std::max(chunk_, field.source->form().chunk);
  }
  row_bytes_ = ranks.maximum(row_bytes_);
  if (row_bytes_ > 0) chunk_ = ranks.maximum(chunk_);
}

Grouping Reader::grouping(std::int64_t samples, bool is_shuffled) const {
  constexpr std::int64_t efficient_read = 64 << 10;
  constexpr std::int64_t fewest_blocks = 8;
  if (row_bytes_ == 0 || samples <= buffering_.bytes / row_bytes_) return {samples, samples};
  const std::int64_t rows = std::max<std::int64_t>(1, buffering_.bytes / 2 / row_bytes_);
  const std::int64_t wanted = is_shuffled ? std::min(rows / fewest_blocks, efficient_read / row_bytes_) : rows;
  std::int64_t block = std::max(chunk_, wanted / chunk_ * chunk_);
  // To read a chunk in several parts costs less than to shuffle too little.
  if (const std::int64_t most = std::max<std::int64_t>(1, is_shuffled ? rows / fewest_blocks : rows); block > most)
    block = ceil_divide(block, ceil_divide(block, most));
  return {block, rows / block * block};
}

DataSignature Reader::signature(Range samples, const Ranks& ranks, bool with_digest) const {
  constexpr std::int64_t values_at_once = 1 << 17;
  std::int64_t row_size = 1;
  for (const Examples::Field& field : examples_.fields()) row_size = std::max(row_size, field.row_size());
  const std::int64_t block =
      std::min(round_up(ceil_divide(values_at_once, row_size), chunk_), grouping(samples.size(), false).block);
  std::array sums{hash_of_probes(examples_, census_->own, samples),
                  with_digest ? hash_of_all(examples_, census_->own, samples, block) : 0};
  ranks.sum({sums.data(), {std::ssize(sums)}});
  return {sums[0], with_digest ? 1 + sums[1] % digest_modulus : 0};
}

void Reader::start(const Order& order) {
  finish();
  order_ = order;
  listed_ = {};
  if (current_.samples != order.samples || order.grouping.block < order.samples.size()) current_.places = {};
}

Reader::Window Reader::load(const Order& order, Range places, Window window) const {
  std::map<std::int64_t, Range> parts;  // The rows by their first sample, so that each file is opened once.
  std::int64_t rows = 0;
  window.places = places;
  window.samples = order.grouping.block >= order.samples.size() ? order.samples : Range{};
  window.offsets.clear();
  for (std::int64_t place = places.begin; place < places.end; place += order.grouping.block) {
    const std::int64_t first = order.sample_at(place);
    const Range own = intersect({first, first + std::min(order.grouping.block, places.end - place)}, census_->own);
    window.offsets.push_back(rows - (own.begin - census_->own.begin));
    if (own.empty()) continue;
    parts[own.begin - census_->own.begin] = {rows, rows + own.size()};
    rows += own.size();
  }
  window.views.clear();
  window.memory.resize(examples_.fields().size());
  for (const Examples::Field& field : examples_.fields()) {
    Extents extents(field.rows.extents().begin(), field.rows.extents().end());
    extents[0] = field.source ? rows : 0;
    const std::int64_t bytes = checked_product(span_of(extents)) * size_of(field.rows.type());
    View view(window.memory[window.views.size()].reserve(bytes), field.rows.type(), span_of(extents));
    view.set_origin(field.rows.origin());
    window.views.push_back(view);
    if (!field.source || (!buffering_.needs_inputs && field.role == Examples::Field::input && is_real(view.type())))
      continue;
    for (const auto& [first, part] : parts) {
      const View to = rows_of(view, part);
      field.source->read({first, first + part.size()}, to);
      examples_.check(field, to, first);
    }
  }
  return window;
}

void Reader::hold(Range places) {
  if (current_.places == places) return;
  Window old = std::exchange(current_, {});
  if (next_.valid()) current_ = next_.get();
  if (current_.places != places) current_ = load(order_, places, std::exchange(old, {}));
  if (places.end == order_.samples.size()) return;
  next_ = std::async(buffering_.reads_ahead ? std::launch::async : std::launch::deferred, &Reader::load, this, order_,
                     order_.window_of(places.end), std::move(old));
}

void Reader::list_own_positions(Range window) {
  own_.clear();
  for (std::int64_t place = window.begin; place < window.end; place += order_.grouping.block) {
    const std::int64_t first = order_.sample_at(place);
    const Range own = intersect({first, first + std::min(order_.grouping.block, window.end - place)}, census_->own);
    for (std::int64_t at = place + own.begin - first; at < place + own.end - first; ++at)
      own_.emplace_back(order_.position_of(at), at);
  }
  std::ranges::sort(own_);
  listed_ = window;
}

void Reader::pick_own(Range positions) {
  for (std::int64_t first = positions.begin; first < positions.end; first = listed_.end) {
    if (!listed_.contains(first)) list_own_positions(order_.window_of(first));
    for (auto one = std::ranges::lower_bound(own_, std::pair(first, std::int64_t{0}));
         one != own_.end() && one->first < positions.end; ++one) {
      const std::int64_t sample = order_.sample_at(one->second);
      picks_.push_back({one->first - positions.begin, sample - census_->own.begin, sample});
      places_.push_back(one->second);
    }
  }
}

void Reader::pick(Range positions) {
  picks_.clear();
  places_.clear();
  if (order_.is_shuffled && census_->own.size() < total()) return pick_own(positions);
  for (std::int64_t position = positions.begin, count = 1; position < positions.end; position += count) {
    const std::int64_t place = order_.place_at(position);
    const std::int64_t first = order_.sample_at(place);
    if (!order_.is_shuffled) {
      const std::int64_t block = order_.grouping.block;
      count = std::min(positions.end - position, has_sources_ ? block - place % block : positions.size());
    }
    const Range own = intersect({first, first + count}, census_->own);
    if (own.empty()) continue;
    picks_.push_back(
        {position - positions.begin + own.begin - first, own.begin - census_->own.begin, own.begin, own.size()});
    places_.push_back(place);
  }
}

void Reader::fill(Range positions, Batch& batch, bool is_ahead) {
  pick(positions);
  batch.start(examples_, picks_, positions.size(), {order_, positions.begin, census_});
  if (!has_sources_) batch.add(examples_, picks_, {});
  for (std::size_t first = 0, end = 0; has_sources_ && first < picks_.size(); first = end) {
    hold(order_.window_of(places_[first]));
    for (; end < picks_.size() && current_.places.contains(places_[end]); ++end) {
      const std::int64_t block = (places_[end] - current_.places.begin) / order_.grouping.block;
      picks_[end].row = picks_[end].sample + current_.offsets[static_cast<std::size_t>(block)];
    }
    batch.add(examples_, std::span(picks_).subspan(first, end - first), current_.views);
  }
  batch.send(is_ahead);
}

}  // namespace neurtran
