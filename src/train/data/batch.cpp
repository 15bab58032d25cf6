#include "train/data/batch.hpp"

#include <algorithm>
#include <cmath>

#include "base/data_type.hpp"
#include "cpu/transfer.hpp"

namespace neurtran {
namespace {

using Field = Examples::Field;

bool is_apart(const Pick& a, const Pick& b) { return b.sample != a.sample + 1 || b.row != a.row + 1; }

/// The factors of one sample's terms. A mask of integers holds truth values.
template <class T>
void write_factors(const std::optional<ConstView>& weight, const std::optional<ConstView>& mask, const Extents& terms,
                   std::span<T> factors) {
  std::ranges::fill(factors, T{1});
  if (mask) {
    Extents extents{1};
    if (mask->extents().size() > 1) extents.insert(extents.end(), terms.begin(), terms.end());
    copy(broadcast(*mask, span_of(extents)), {factors.data(), span_of(extents)});
    if (!is_real(mask->type())) std::ranges::replace_if(factors, [](T value) { return value != 0; }, T{1});
  }
  if (!weight) return;
  const auto scale = static_cast<T>(only_number(*weight, "weights"));
  for (T& factor : factors) factor *= scale;
}

/// Where the target of the first class of a term lies.
std::size_t first_class_of(std::size_t term, const Examples::Output& output) {
  const auto stride = static_cast<std::size_t>(output.class_stride);
  return term / stride * static_cast<std::size_t>(output.classes) * stride + term % stride;
}

/// Writes one sample's `target` from its `values`, but zeros for the terms that do not count, whose values may be
/// anything. A missing value takes its term out. There are no `factors` if all are 1.
template <class T>
void write_target(const Examples::Output& output, const Field& field, std::int64_t sample, std::span<double> values,
                  std::span<T> factors, std::span<T> target) {
  const bool has_labels = field.role == Field::labels;
  const std::int64_t origin = field.rows.origin();
  const Range allowed = has_labels ? Range{origin, origin + output.classes} : Range{0, 2};
  const bool is_bounded = has_labels || output.demand.kind == Demand::probabilities;
  const auto stride = static_cast<std::size_t>(output.class_stride);
  const auto count = static_cast<std::size_t>(has_labels ? 1 : output.classes);
  std::ranges::fill(target, T{0});
  for (std::size_t term = 0; std::cmp_less(term, output.terms); ++term) {
    const std::size_t first = first_class_of(term, output);
    const auto value_at = [&](std::size_t i) { return values[has_labels ? term : first + i * stride]; };
    for (std::size_t i = 0; field.has_gaps() && i < count; ++i) {
      if (std::isnan(value_at(i)) || value_at(i) == static_cast<double>(missing_integer)) factors[term] = 0;
    }
    for (std::size_t i = 0; i < count && (factors.empty() || factors[term] != 0); ++i) {
      const double value = value_at(i);
      if (is_bounded && (value < static_cast<double>(allowed.begin) || value > static_cast<double>(allowed.end - 1)))
        refuse_target(has_labels, allowed, sample, value);
      const std::size_t at = has_labels ? static_cast<std::size_t>(value - static_cast<double>(origin)) : i;
      target[first + at * stride] = has_labels ? T{1} : static_cast<T>(value);
    }
  }
}

std::int64_t target_size(const Examples& examples, std::size_t index) {
  const Examples::Output& output = examples.outputs()[index];
  if (output.demand.kind != Demand::any_shape) return output.terms * output.classes;
  return output.target ? examples.fields()[*output.target].row_size() : 0;
}

}  // namespace

DataType target_type(const Examples& examples, std::size_t output) {
  return examples.outputs()[output].demand.kind == Demand::any_shape ? DataType::float64
                                                                     : examples.shapes().outputs[output].type;
}

ConstView Batch::Rows::of(const Pick& pick, std::int64_t count) const {
  const std::int64_t first = field.is_shared ? 0 : field.source ? pick.row : pick.sample;
  return rows_of(view, {first, first + count});
}

ConstView Batch::Part::view(DataType type, std::span<const std::int64_t> extents) const {
  ConstView values(data != nullptr ? data : on_device, type, extents);
  if (data == nullptr) values.set_device(kind);
  return values;
}

void Batch::start(const Examples& examples, std::span<const Pick> picks, std::int64_t total) {
  device_ = examples.device();
  counts_ = with_samples(std::max<std::int64_t>(1, std::ssize(picks)));
  for (const Symbol symbol : {Symbol::nodes, Symbol::edges}) {
    if (!examples.shapes().has_graphs || picks.empty()) break;
    std::vector<Pick>& members = members_[index_of(symbol)];
    members.clear();
    for (const Pick& pick : picks) {
      const Range rows = examples.rows_in(pick.sample, symbol);
      for (std::int64_t row = rows.begin; row < rows.end; ++row) members.push_back({pick.place, row, row});
    }
    counts_[index_of(symbol)] = std::ssize(members);
  }
  const auto make_room = [&](Part& part, Symbol symbol, std::int64_t row_bytes) {
    part.bytes = checked_product(counts_[index_of(symbol)], row_bytes);
    part.data = part.memory.reserve(part.bytes);
    part.on_device = nullptr;
    if (picks.empty()) std::fill_n(part.memory.data(), row_bytes, std::byte{0});
  };
  total_ = total;
  places_.clear();
  inputs_.resize(examples.shapes().inputs.size());
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    const Field& field = examples.fields()[i];
    const DataType type = examples.shapes().inputs[i].type;
    make_room(inputs_[i], field.is_shared ? Symbol::one : field.symbol, field.row_size() * size_of(type));
    if (field.is_shared) copy(field.rows, {inputs_[i].memory.data(), type, field.rows.extents()});
  }
  outputs_.resize(examples.outputs().size());
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    const Examples::Output& output = examples.outputs()[i];
    outputs_[i].weight = 0;
    outputs_[i].target.bytes = outputs_[i].factors.bytes = 0;
    if (output.demand.kind == Demand::nothing) continue;
    const std::int64_t bytes = size_of(target_type(examples, i));
    make_room(outputs_[i].target, examples.shapes().outputs[i].rows, target_size(examples, i) * bytes);
    if (output.is_weighted) make_room(outputs_[i].factors, examples.shapes().outputs[i].rows, output.terms * bytes);
  }
}

void Batch::gather_on_device(const Rows& rows, std::span<const Pick> picks, DataType type, Part& part) const {
  part.data = nullptr;
  part.kind = rows.view.device();
  const bool is_one_run = std::ranges::adjacent_find(picks, is_apart) == picks.end();
  const ConstView run = rows_of(rows.view, {picks[0].sample, picks[0].sample + std::ssize(picks)});
  if (is_one_run && std::ssize(picks) == counts_[index_of(rows.field.symbol)] && run.is_dense() && run.type() == type) {
    part.on_device = run.data();
    return;
  }
  part.on_device = part.device_memory.reserve(*device_, part.bytes);
  const View to = device_->here(
      View(advance(part.device_memory.data(), size() * rows.field.row_size(), size_of(type)), type, run.extents()));
  if (is_one_run) return device_->transfer(run, to);
  std::vector<std::int64_t> samples(picks.size());
  std::ranges::transform(picks, samples.begin(), &Pick::sample);
  device_->gather_rows(rows.view, samples, to);
}

void Batch::gather(const Rows& rows, std::span<const Pick> picks, DataType type, Part& part) const {
  if (rows.view.device() != DeviceKind::host) return gather_on_device(rows, picks, type, part);
  const std::int64_t row_bytes = rows.field.row_size() * size_of(type);
  for (auto run = picks.begin(); run != picks.end();) {
    const auto end = std::min(std::adjacent_find(run, picks.end(), is_apart), picks.end() - 1) + 1;
    const ConstView from = rows.of(*run, end - run);
    const std::int64_t first_id = rows.field.role == Field::input ? from.origin() : 0;
    if (!rows.field.source && end - run == counts_[index_of(rows.field.symbol)] && from.is_dense() &&
        from.type() == type && first_id == 0) {
      part.data = from.data();
    } else {
      const View to(advance(part.memory.data(), size() + (run - picks.begin()), row_bytes), type, from.extents());
      copy(from, to);
      if (first_id != 0) cpu::count_from_zero(to, first_id);
    }
    run = end;
  }
}

void Batch::renumber(const Examples& examples, std::size_t input, std::span<const Pick> picks) {
  const Field& field = examples.fields()[input];
  auto* to = reinterpret_cast<std::int64_t*>(inputs_[input].memory.data());
  std::int64_t nodes_before = 0;
  for (const Pick& pick : picks) {
    const Range nodes = examples.rows_in(pick.sample, Symbol::nodes);
    if (field.symbol == Symbol::nodes) {
      to = std::fill_n(to, nodes.size(), &pick - picks.data());
    } else if (const ConstView ends = rows_of(field.rows, examples.rows_in(pick.sample, Symbol::edges));
               ends.size() > 0) {
      const View renumbered(to, ends.extents());
      copy(ends, renumbered);
      cpu::count_from_zero(renumbered, ends.origin() + nodes.begin - nodes_before);
      to += ends.size();
    }
    nodes_before += nodes.size();
  }
}

template <class T>
void Batch::add_target(const Examples& examples, std::size_t index, std::span<const Pick> picks,
                       std::span<const ConstView> window) {
  const Examples::Output& given = examples.outputs()[index];
  Output& output = outputs_[index];
  const auto rows_at = [&](std::size_t place) {
    const Field& field = examples.fields()[place];
    return Rows{field.source ? window[place] : field.rows, field};
  };
  const std::optional<Rows> target = given.target ? std::optional(rows_at(*given.target)) : std::nullopt;
  const bool is_converted =
      target && given.demand.kind != Demand::any_shape && (given.is_weighted || target->field.role == Field::labels);
  if (target && !is_converted) gather(*target, picks, data_type_of<T>(), output.target);
  if (!given.is_weighted) output.weight += static_cast<double>(std::ssize(picks) * given.terms);
  if (!given.is_weighted && !is_converted) return;

  Extents terms = examples.shapes().outputs[index].extents;
  if (given.demand.class_axis) terms.erase(terms.begin() + static_cast<std::ptrdiff_t>(*given.demand.class_axis) - 1);
  std::int64_t row = size();
  const auto row_of = [&](Part& part, std::int64_t count) {
    return std::span(reinterpret_cast<T*>(part.memory.data()) + row * count, static_cast<std::size_t>(count));
  };
  for (const Pick& pick : picks) {
    const auto row_at = [&](std::optional<std::size_t> place) {
      return place ? std::optional(rows_at(*place).of(pick)) : std::nullopt;
    };
    const std::span<T> factors = row_of(output.factors, given.is_weighted ? given.terms : 0);
    if (given.is_weighted) write_factors(row_at(given.weights), row_at(given.mask), terms, factors);
    if (target && is_converted) {
      const ConstView values = target->of(pick);
      values_.resize(static_cast<std::size_t>(values.size()));
      copy(values, {values_.data(), values.extents()});
      write_target(given, target->field, pick.sample, values_, factors,
                   row_of(output.target, given.terms * given.classes));
    }
    for (const T factor : factors) output.weight += factor;
    ++row;
  }
}

void Batch::add(const Examples& examples, std::span<const Pick> picks, std::span<const ConstView> window) {
  if (picks.empty()) return;
  // Graphs have no sources, so they all come in one call.
  const auto picks_of = [&](Symbol symbol) {
    return symbol == Symbol::samples ? picks : std::span<const Pick>(members_[index_of(symbol)]);
  };
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    const Field& field = examples.fields()[i];
    if (examples.shapes().inputs[i].points_to != Symbol::one)
      renumber(examples, i, picks);
    else if (!field.is_shared && !picks_of(field.symbol).empty())
      gather({field.source ? window[i] : field.rows, field}, picks_of(field.symbol), examples.shapes().inputs[i].type,
             inputs_[i]);
  }
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    const std::span<const Pick> own = picks_of(examples.shapes().outputs[i].rows);
    if (examples.outputs()[i].demand.kind != Demand::nothing && !own.empty())
      with_real_type(target_type(examples, i), [&]<class T>(T) { add_target<T>(examples, i, own, window); });
  }
  for (const Pick& pick : picks) places_.push_back(pick.place);
}

void Batch::send() {
  const auto send_part = [&](Part& part) {
    if (device_ == nullptr || part.on_device != nullptr) return;
    const Device::Lock lock(*device_);
    part.on_device = part.device_memory.reserve(*device_, part.bytes);
    if (part.bytes > 0) lock->upload(part.data, part.device_memory.data(), part.bytes);
  };
  std::ranges::for_each(inputs_, send_part);
  for (Output& output : outputs_) {
    send_part(output.target);
    send_part(output.factors);
  }
}

}  // namespace neurtran
