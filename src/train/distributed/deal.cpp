#include "train/distributed/deal.hpp"

#include <algorithm>
#include <array>

#include "base/data_type.hpp"

namespace neurtran {

Deal::Deal(const Batch& batch, const Cut& cut, const Ranks& ranks, Scratch& scratch)
    : batch_(batch),
      ranks_(ranks),
      scratch_(scratch),
      cut_(cut),
      blocks_(Share{ranks.rank(), ranks.size()}.of(cut_.block_count())),
      places_(places_of(blocks_)) {
  if (ranks.size() > 1) find_parcels();
  if (batch.has_graphs()) deal_graphs();
}

void Deal::find_parcels() {
  int rank = 0;
  std::int64_t row = 0;
  const auto end_of = [&](int one) { return places_of(Share{one, ranks_.size()}.of(cut_.block_count())).end; };
  for (std::int64_t end = end_of(0); const Pick& pick : batch_.picks()) {
    for (Range left{pick.place, pick.place + pick.count}; !left.empty();) {
      while (end <= left.begin) end = end_of(++rank);
      const std::int64_t count = std::min(left.end, end) - left.begin;
      if (held_.empty() || held_.back().rank != rank) held_.push_back({rank, {row, row}});
      held_.back().rows.end = row += count;
      left.begin += count;
    }
  }
  for (Range left = places_; !left.empty();) {
    const auto [holder, count] = batch_.holders().at(left);
    const std::int64_t first = left.begin - places_.begin;
    dealt_.push_back({holder, {first, first + count}});
    left.begin += count;
  }
  std::ranges::stable_sort(dealt_, {}, &Parcel::rank);
  const auto is_own = [&](const Parcel& parcel) { return parcel.rank == ranks_.rank(); };
  is_in_place_ = std::ranges::all_of(held_, is_own) && std::ranges::all_of(dealt_, is_own);
}

void Deal::deal_graphs() {
  std::vector<HeldGraph> held;
  for (std::int64_t i = 0; i < batch_.size(); ++i)
    held.push_back({i, batch_.rows_in({i, i + 1}, Symbol::nodes), batch_.rows_in({i, i + 1}, Symbol::edges)});
  graphs_ = is_in_place_ ? held : std::vector<HeldGraph>(static_cast<std::size_t>(places_.size()));
  hand_out(std::array{Rows{held.data(), graphs_.data(), sizeof(HeldGraph)}});
  starts_ = {{0}, {0}};
  for (const HeldGraph& graph : graphs_) starts_.add(graph.nodes.size(), graph.edges.size());
}

Range Deal::places_of(Range blocks) const {
  const std::int64_t total = batch_.total();
  return {std::min(total, blocks.begin * cut_.block_size), std::min(total, blocks.end * cut_.block_size)};
}

Range Deal::rows_of(Range blocks, Symbol symbol) const {
  const Range places = places_of(blocks);
  return starts_.rows_in({places.begin - places_.begin, places.end - places_.begin}, symbol);
}

SymbolValues Deal::counts_of(Range blocks) const {
  SymbolValues counts = with_samples(rows_of(blocks).size());
  for (const Symbol symbol : {Symbol::nodes, Symbol::edges}) {
    if (starts_.has_graphs()) counts[index_of(symbol)] = rows_of(blocks, symbol).size();
  }
  return counts;
}

void Deal::renumber(const Rows& numbers, Symbol points_to, void* result) const {
  if (Device* const device = numbers.device) {
    Memory own(dealt_bytes(numbers));
    device->download(numbers.dealt, own.data(), dealt_bytes(numbers));
    renumber({nullptr, own.data(), numbers.bytes, numbers.symbol}, points_to, own.data());
    return device->upload(own.data(), result, dealt_bytes(numbers));
  }
  const std::int64_t width = numbers.bytes / size_of(DataType::int64);
  for (std::int64_t sample = 0; const HeldGraph& graph : graphs_) {
    const std::int64_t shift = starts_.rows_in({sample - sample % cut_.block_size, sample}, points_to).size() -
                               (points_to == Symbol::nodes ? graph.nodes.begin : graph.sample);
    const Range rows = starts_.rows_in({sample, sample + 1}, numbers.symbol);
    for (std::int64_t i = rows.begin * width; i < rows.end * width; ++i)
      static_cast<std::int64_t*>(result)[i] = static_cast<const std::int64_t*>(numbers.dealt)[i] + shift;
    ++sample;
  }
}

void Deal::move(std::span<const Rows> arrays, bool is_back) const {
  if (ranks_.size() == 1) return;
  const std::string_view thing = is_back ? "results" : "samples";
  if (is_in_place_) return ranks_.exchange(thing, {}, {});
  const auto held_bytes = [&](const Rows& rows) {
    return rows.bytes * batch_.rows_in({0, batch_.size()}, rows.symbol).size();
  };
  std::vector<Rows> on_host(arrays.begin(), arrays.end());
  scratch_.stand_ins.resize(std::max(scratch_.stand_ins.size(), 2 * arrays.size()));
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    const Rows& rows = arrays[i];
    if (rows.device == nullptr) continue;
    void* const known = is_back ? nullptr : const_cast<void*>(batch_.host_copy_of(rows.held));
    on_host[i].held = known != nullptr ? known : scratch_.stand_ins[2 * i].reserve(held_bytes(rows));
    on_host[i].dealt = scratch_.stand_ins[2 * i + 1].reserve(dealt_bytes(rows));
    if (is_back) {
      rows.device->download(rows.dealt, on_host[i].dealt, dealt_bytes(rows));
    } else if (known == nullptr) {
      rows.device->download(rows.held, on_host[i].held, held_bytes(rows));
    }
  }
  exchange(thing, on_host, is_back);
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    const Rows& rows = arrays[i];
    if (rows.device == nullptr) continue;
    is_back ? rows.device->upload(on_host[i].held, rows.held, held_bytes(rows))
            : rows.device->upload(on_host[i].dealt, rows.dealt, dealt_bytes(rows));
  }
}

// The rows that a rank holds for another lie together. Those that it computes pass through a room, rank by rank.
void Deal::exchange(std::string_view thing, std::span<const Rows> arrays, bool is_back) const {
  std::int64_t all_bytes = 0;
  for (const Rows& rows : arrays) all_bytes += dealt_bytes(rows);
  char* const staged = reinterpret_cast<char*>(scratch_.parcels.reserve(all_bytes));
  const auto span_in = [](void* data, Range rows, std::int64_t bytes) {
    return std::span(static_cast<char*>(data) + rows.begin * bytes, static_cast<std::size_t>(rows.size() * bytes));
  };
  const auto for_each_parcel = [&](const auto& visit) {
    char* next = staged;
    for (const Rows& rows : arrays) {
      for (const Parcel& parcel : dealt_) {
        const std::span own = span_in(rows.dealt, starts_.rows_in(parcel.rows, rows.symbol), rows.bytes);
        visit(parcel, own, std::exchange(next, next + own.size()));
      }
    }
  };
  std::vector<Communicator::Message> of_holder;
  std::vector<Communicator::Message> of_computer;
  for (const Rows& rows : arrays) {
    for (const Parcel& parcel : held_)
      of_holder.push_back({parcel.rank, span_in(rows.held, batch_.rows_in(parcel.rows, rows.symbol), rows.bytes)});
  }
  for_each_parcel([&](const Parcel& parcel, std::span<char> own, char* place) {
    if (&parcel == dealt_.data() || parcel.rank != of_computer.back().rank)
      of_computer.push_back({parcel.rank, {place, 0}});
    std::span<char>& bytes = of_computer.back().bytes;
    bytes = {bytes.data(), bytes.size() + own.size()};
    if (is_back) std::ranges::copy(own, place);
  });
  if (is_back) return ranks_.exchange(thing, of_computer, of_holder);
  ranks_.exchange(thing, of_holder, of_computer);
  for_each_parcel(
      [](const Parcel& /*parcel*/, std::span<char> own, char* place) { std::copy_n(place, own.size(), own.begin()); });
}

}  // namespace neurtran
