#include "train/data/batch.hpp"

#include <algorithm>
#include <numeric>

#include "base/data_type.hpp"
#include "cpu/transfer.hpp"

namespace neurtran {
namespace {

using Field = Examples::Field;

std::int64_t count_of(std::span<const Pick> picks) {
  return std::transform_reduce(picks.begin(), picks.end(), std::int64_t{0}, std::plus<>(), std::mem_fn(&Pick::count));
}

/// Calls `visit(sample)` for each.
template <class Visitor>
void for_each_sample(std::span<const Pick> picks, const Visitor& visit) {
  for (const Pick& pick : picks) {
    for (std::int64_t sample = pick.sample; sample < pick.sample + pick.count; ++sample) visit(sample);
  }
}

}  // namespace

void Batch::start(const Examples& examples, std::span<const Pick> picks, std::int64_t total, Holders holders) {
  holders_ = std::move(holders);
  device_ = examples.device();
  counts_ = with_samples(std::max<std::int64_t>(1, count_of(picks)));
  size_ = 0;
  total_ = total;
  picks_[index_of(Symbol::samples)].assign(picks.begin(), picks.end());
  for (const Symbol symbol : {Symbol::nodes, Symbol::edges}) {
    std::vector<Pick>& members = picks_[index_of(symbol)];
    members.clear();
    if (!examples.shapes().has_graphs || picks.empty()) continue;
    for (const Pick& pick : picks) {
      const std::int64_t first = examples.rows_in(pick.sample, symbol).begin;
      const std::int64_t end = examples.rows_in(pick.sample + pick.count - 1, symbol).end;
      if (end > first) members.push_back({pick.place, first, first, end - first});
    }
    counts_[index_of(symbol)] = count_of(members);
  }
  starts_ = examples.shapes().has_graphs ? GraphStarts{{0}, {0}} : GraphStarts();
  for_each_sample(has_graphs() ? picks : std::span<const Pick>(), [&](std::int64_t sample) {
    starts_.add(examples.rows_in(sample, Symbol::nodes).size(), examples.rows_in(sample, Symbol::edges).size());
  });
  parts_.resize(examples.fields().size());
  for (std::size_t i = 0; i < parts_.size(); ++i) {
    const Field& field = examples.fields()[i];
    const DataType type = examples.batch_type(field);
    const std::int64_t row_bytes = field.row_size() * size_of(type);
    Part& part = parts_[i];
    part.bytes = checked_product(field.is_shared ? 1 : counts_[index_of(field.symbol)], row_bytes);
    part.on_device = nullptr;
    if (field.is_shared && field.rows.device() != DeviceKind::host) {
      gather_on_device(field, std::array{Pick{0, 0, 0}}, type, part);
    } else if (field.rows.device() == DeviceKind::host || picks.empty()) {
      part.data = part.memory.reserve(part.bytes);
      if (picks.empty()) std::fill_n(part.memory.data(), row_bytes, std::byte{0});
      if (field.is_shared) copy(field.rows, {part.memory.data(), type, field.rows.extents()});
    }
  }
}

void Batch::gather_on_device(const Field& field, std::span<const Pick> picks, DataType type, Part& part) const {
  part.data = nullptr;
  const ConstView run = rows_of(field.rows, {picks[0].sample, picks[0].sample + picks[0].count});
  if (run.size() * size_of(type) == part.bytes && run.is_dense() && run.type() == type &&
      is_aligned_for_devices(run.data())) {
    part.on_device = run.data();
    return;
  }
  part.on_device = part.device_memory.reserve(*device_, part.bytes);
  Extents extents(run.extents().begin(), run.extents().end());
  extents[0] = count_of(picks);
  const View to = device_->here(
      View(advance(part.device_memory.data(), size_ * field.row_size(), size_of(type)), type, span_of(extents)));
  if (picks.size() == 1) return device_->transfer(run, to);
  std::vector<std::int64_t> samples;
  for_each_sample(picks, [&](std::int64_t sample) { samples.push_back(sample); });
  device_->gather_rows(field.rows, samples, to);
}

void Batch::gather(const Field& field, const ConstView& rows, std::span<const Pick> picks, DataType type,
                   Part& part) const {
  if (rows.device() != DeviceKind::host) return gather_on_device(field, picks, type, part);
  const std::int64_t row_bytes = field.row_size() * size_of(type);
  const std::int64_t first_id = field.role == Field::input ? rows.origin() : 0;
  for (std::int64_t done = size_; const Pick& pick : picks) {
    const std::int64_t first = field.source ? pick.row : pick.sample;
    const ConstView from = rows_of(rows, {first, first + pick.count});
    if (!field.source && pick.count == counts_[index_of(field.symbol)] && from.is_dense() && from.type() == type &&
        first_id == 0) {
      part.data = from.data();
      return;
    }
    const View to(advance(part.memory.data(), done, row_bytes), type, from.extents());
    copy(from, to);
    if (first_id != 0) cpu::count_from_zero(to, first_id);
    done += pick.count;
  }
}

void Batch::renumber(const Examples& examples, std::size_t input) {
  const Field& field = examples.fields()[input];
  auto* to = reinterpret_cast<std::int64_t*>(parts_[input].memory.data());
  std::int64_t graph = 0;
  std::int64_t nodes_before = 0;
  for_each_sample(picks(), [&](std::int64_t sample) {
    const Range nodes = examples.rows_in(sample, Symbol::nodes);
    if (field.symbol == Symbol::nodes) {
      to = std::fill_n(to, nodes.size(), graph++);
    } else if (const ConstView ends = rows_of(field.rows, examples.rows_in(sample, Symbol::edges)); ends.size() > 0) {
      const View renumbered(to, ends.extents());
      copy(ends, renumbered);
      cpu::count_from_zero(renumbered, ends.origin() + nodes.begin - nodes_before);
      to += ends.size();
    }
    nodes_before += nodes.size();
  });
}

void Batch::add(const Examples& examples, std::span<const Pick> picks, std::span<const ConstView> window) {
  if (picks.empty()) return;
  for (std::size_t i = 0; i < parts_.size(); ++i) {
    const Field& field = examples.fields()[i];
    // Graphs have no sources, so they all come in one call.
    const std::span<const Pick> own = field.symbol == Symbol::samples ? picks : this->picks(field.symbol);
    if (field.role == Field::input && examples.shapes().inputs[i].points_to != Symbol::one) {
      renumber(examples, i);
    } else if (!field.is_shared && !own.empty()) {
      gather(field, field.source ? window[i] : field.rows, own, examples.batch_type(field), parts_[i]);
    }
  }
  size_ += count_of(picks);
}

const void* Batch::host_copy_of(const void* on_device) const {
  const auto found = std::ranges::find(parts_, on_device, &Part::on_device);
  return found != parts_.end() ? found->data : nullptr;
}

void Batch::send(bool is_ahead) {
  for (Part& part : parts_) {
    if (device_ == nullptr || part.on_device != nullptr) continue;
    const Device::Lock lock(*device_);
    const bool is_aside = is_ahead && part.device_memory.device() == device_ && part.bytes <= part.device_memory.size();
    part.on_device = part.device_memory.reserve(*device_, part.bytes);
    if (part.bytes == 0) continue;
    is_aside ? lock->upload_aside(part.data, part.device_memory.data(), part.bytes)
             : lock->upload(part.data, part.device_memory.data(), part.bytes);
  }
}

}  // namespace neurtran
