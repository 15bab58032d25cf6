#include "nn/model/batches.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/data_type.hpp"
#include "cpu/pool/scatter.hpp"
#include "neurtran/training.hpp"
#include "nn/model/model.hpp"
#include "runtime/device.hpp"

namespace neurtran {
namespace {

void require_integers(const ConstView& view, DataType type, std::string_view name) {
  with_real_type(view.type(), [&]<class T>(T) {
    for (std::int64_t i = 0; i < view.size(); ++i) {
      const double value = static_cast<const T*>(view.data())[offset_of(view, i)];
      if (value != std::trunc(value) || std::abs(value) > 0x1p53 ||
          (is_quantized(type) && !range_of(type).contains(static_cast<std::int64_t>(value))))
        invalid(name, " must hold the values of ", type, ", but element ", Position{i}, " is ", value);
    }
  });
}

void require_ids(const ConstView& batch, std::int64_t count, std::string_view name) {
  const std::int64_t last = batch.origin() + (count - 1);
  with_type(batch.type(), [&]<class T>(T) {
    for (std::int64_t i = 0; i < batch.size(); ++i) {
      const auto id = static_cast<double>(static_cast<const T*>(batch.data())[offset_of(batch, i)]);
      if (id >= static_cast<double>(batch.origin()) && id <= static_cast<double>(last) && id == std::trunc(id))
        continue;
      const bool is_whole_id = id == std::trunc(id) && std::abs(id) < 0x1p63;
      invalid(name, " must hold whole ids from ", batch.origin(), " to ", last, ", but sample ",
              Position{i / (batch.size() / batch.extents()[0])}, " has the id ",
              is_whole_id ? Text::of(static_cast<std::int64_t>(id)) : Text::of(id));
    }
  });
}

/// For an edge list or the graphs of the nodes, which may name at most `most` things. Gives how many they imply.
std::int64_t require_numbers(const ConstView& rows, std::int64_t most, const TensorSpec& spec, std::string_view name) {
  if (!is_index(rows.type())) invalid(name, " must hold int32 or int64, but holds ", rows.type());
  const bool is_edge_list = spec.points_to == Symbol::nodes;
  const Range allowed{rows.origin(), rows.origin() + most};
  std::int64_t end = allowed.begin;
  with_type(rows.type(), [&]<class T>(T) {
    for (std::int64_t row = 0; row < rows.extents()[0]; ++row) {
      for (std::int64_t side = 0; side < (is_edge_list ? 2 : 1); ++side) {
        const auto number = static_cast<std::int64_t>(
            static_cast<const T*>(rows.data())[row * rows.strides()[0] + side * rows.strides().back()]);
        if (!allowed.contains(number)) {
          invalid(name, " must hold the numbers of ", is_edge_list ? "nodes" : "graphs", ", from ", allowed.begin,
                  " to ", is_edge_list ? "" : "at most ", allowed.end - 1, ", but ", is_edge_list ? "edge " : "node ",
                  Position{row}, " has ", number);
        }
        end = std::max(end, number + 1);
      }
    }
  });
  return end - allowed.begin;
}

bool is_same_array(const ConstView& a, const ConstView& b) {
  return a.data() == b.data() && a.type() == b.type() && std::ranges::equal(a.extents(), b.extents());
}

/// Real arrays serve every type. As the input of integers, they must hold those integers.
void require_convertible(const ConstView& view, const TensorSpec& spec, bool is_input, std::string_view name) {
  const DataType type = spec.type;
  if (view.type() == type || spec.element_kind == ElementKind::truths) return;
  if (is_whole(spec.element_kind)) {
    // The positions of a pooling outgrow the other types.
    if (spec.holds_positions || (!is_index(view.type()) && !is_real(view.type())))
      invalid(name, " must hold int64, but holds ", view.type());
  } else if (is_real(type)) {
    require_real(view, name);
  } else if (!is_real(view.type())) {
    invalid(name, " must hold ", type, ", but holds ", view.type());
  }
  if (is_input && is_integer(type) && is_real(view.type())) require_integers(*Fetched(view), type, name);
}

/// Where a model declares no types, bytes stand for truth values, so they cannot be the pixels of an image.
void require_truths(const ConstView& view, std::string_view name) {
  for (std::int64_t i = 0; i < view.size(); ++i) {
    if (const int value = static_cast<const std::uint8_t*>(view.data())[offset_of(view, i)]; value > 1)
      invalid(name, " holds bytes, which stand for truth values here, but element ", Position{i}, " is ", value,
              "; give such numbers as int32 or as reals");
  }
}

}  // namespace

Text Batches::mixing() const {
  const Text words = Text::of("this model works across its batch");
  return shapes_.mixing.str().empty() ? words : Text::of(words, " (", shapes_.mixing, ")");
}

void Batches::add(const ConstView& array, const TensorSpec& spec, std::string_view name) {
  const Extents sample = spec.extents_at(length());
  if (!shapes_.has_samples && sample_in(array, sample.size(), 0) != sample) {
    invalid(name, " must have the shape ", sample, ", but has the shape ", array.extents(), "; ", mixing(),
            ", so none of its axes can count samples");
  }
  require_room();
  names_.push_back(name);
  if (spec.is_shared) {
    require_array(array, span_of(sample), name);
    views_.push_back(as_batch(writable(array), sample, name));
    return;
  }
  const ConstView& batch = views_.emplace_back(as_batch(array, sample, name, spec.sample_axis));
  has_sample_axis_ =
      has_sample_axis_ || array.extents().size() > sample.size() || array.has_samples_last() || batch.extents()[0] != 1;
  count(spec.rows, batch.extents()[0], name);
}

void Batches::require_room() const {
  if (views_.size() == max_inputs_and_outputs)
    unsupported("a call can have at most ", max_inputs_and_outputs, " arrays");
}

void Batches::count(Symbol symbol, std::int64_t rows, std::string_view name) {
  const std::size_t i = index_of(symbol);
  if (counted_by_[i].empty()) {
    counted_by_[i] = name.empty() ? "the first array" : name;
    counts_[i] = rows;
    counts_[index_of(Symbol::samples_by_length)] = samples() * length();
  } else if (rows != counts_[i]) {
    invalid(name, " must have as many ", name_of(symbol), " as ", counted_by_[i], ", which has ", counts_[i],
            ", but has ", rows);
  }
}

void Batches::expect(const SymbolValues& counts, std::string_view name) {
  counts_ = counts;
  counted_by_.fill(name);
}

void Batches::link(std::span<const TensorSpec> inputs) {
  std::int64_t graphs = 1;
  std::string_view counter = "a network without node_graphs";
  const std::int64_t nodes = counts_[index_of(Symbol::nodes)];
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].points_to == Symbol::nodes) require_numbers(*Fetched(views_[i]), nodes, inputs[i], names_[i]);
    if (inputs[i].points_to != Symbol::samples) continue;
    graphs = require_numbers(*Fetched(views_[i]), nodes, inputs[i], counter = names_[i]);
  }
  count(Symbol::samples, graphs, counter);
}

void Batches::add_input(const ConstView& array, const TensorSpec& spec, std::string_view name) {
  add(array, spec, name);
  ++inputs_;
  views_.back().set_origin(spec.has_origin() ? array.origin() : 0);
  if (spec.id_count > 0) require_ids(*Fetched(views_.back()), spec.id_count, name);
  if (array.type() != spec.type) require_convertible(array, spec, true, name);
  if (spec.positions == 0) return;
  if (!is_index(array.type())) invalid(name, " must hold int32 or int64, but holds ", array.type());
  cpu::require_positions(*Fetched(views_.back()), 0, shapes_.has_samples ? views_.back().extents()[0] : 1,
                         spec.positions);
}

void Batches::add_output(const ConstView& array, const TensorSpec& spec, std::string_view name) {
  add(array, spec, name);
  if (array.type() != spec.type) require_convertible(array, spec, false, name);
  for (std::size_t i = 0; i + 1 < views_.size(); ++i) {
    const bool is_updated = inputs_ > 1 && i < inputs_ && is_same_array(views_[i], views_.back());  // As a state is.
    if (views_[i].data() != nullptr && !is_updated) require_apart(views_[i], names_[i], views_.back(), name);
  }
}

void Batches::add_shape(const ConstView& array, const TensorSpec& spec, std::string_view name) {
  ConstView stand_in(this, array.type(), array.extents());
  stand_in.set_samples_last(array.has_samples_last());
  add(stand_in, spec, name);
}

void Batches::add_unwanted_output(const TensorSpec& spec) {
  require_room();
  Extents extents = spec.extents_at(length());
  extents.insert(extents.begin(), spec.is_shared ? 1 : counts_[index_of(spec.rows)]);
  views_.emplace_back(nullptr, spec.type, span_of(extents));
  names_.emplace_back();
}

void Batches::add_zeros(const TensorSpec& spec) {
  static constexpr double zero = 0;
  add_unwanted_output(spec);
  const ConstView shape = views_.back();
  views_.back() = broadcast(ConstView(&zero, DataType::float64, {}), shape.extents());
  ++inputs_;
}

void Batches::require_one_piece() const {
  if (!shapes_.has_samples && samples() != 1) unsupported(mixing(), ", so this call can take only one whole input");
}

void add_inputs(Batches& batches, std::span<const ConstView> x, const Specialization& shapes, const Model& model,
                bool predicts, const Draw* draw) {
  const Architecture& architecture = model.architecture();
  for (std::size_t i = 0; i < x.size(); ++i) {
    const std::string_view name = x.size() == 1 ? std::string_view("x") : architecture.input_names[i];
    batches.add_input(x[i], shapes.inputs[i], name);
    if (x[i].type() == DataType::uint8 && architecture.takes_any_shape(i)) require_truths(*Fetched(x[i]), name);
  }
  if (shapes.has_graphs) batches.link(shapes.inputs);
  if (!shapes.draws) return;
  thread_local std::vector<std::int64_t> keys;
  keys.resize(static_cast<std::size_t>(batches.samples()));
  if (draw != nullptr) {
    const Fetched columns(draw->columns);
    if (!is_index(draw->columns.type())) invalid("columns must hold int32 or int64, but holds ", draw->columns.type());
    if (draw->columns.size() != batches.samples())
      invalid("columns needs a number for each of the ", batches.samples(), " samples, but has ", draw->columns.size());
    copy(*columns, {keys.data(), draw->columns.extents()});
    const RandomStream all(draw->seed.value_or(model.seed()), RandomStream::Use::noise,
                           std::numeric_limits<std::int64_t>::min());
    for (const RandomStream noise = all.branch(draw->step); std::int64_t& key : keys)
      key = static_cast<std::int64_t>(noise.bits(key));
  } else {
    const RandomStream noise = model.noise(predicts);
    for (std::int64_t sample = 0; std::int64_t& key : keys) key = static_cast<std::int64_t>(noise.bits(sample++));
  }
  batches.add_input({keys.data(), {batches.samples()}}, shapes.inputs.back(), "the keys");
}

void add_outputs(Batches& batches, std::span<const View> y, const Specialization& shapes,
                 const Architecture& architecture) {
  const std::vector<std::string>& names = architecture.output_names;
  const auto outputs = in_order(y, names, "output");
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i] == nullptr) {
      batches.add_unwanted_output(shapes.outputs[i]);
    } else {
      batches.add_output(*outputs[i], shapes.outputs[i], outputs.size() == 1 ? std::string_view("y") : names[i]);
    }
  }
}

std::size_t place_of(std::string_view name, std::span<const std::string> names, std::string_view kind) {
  const auto found = std::ranges::find(names, name);
  if (found != names.end()) return static_cast<std::size_t>(found - names.begin());
  Text list;
  for (const std::string& one : names) list << (list.str().empty() ? "" : ", ") << Quoted{one};
  invalid("the network has no ", kind, " ", Quoted{name}, ", but only ", list);
}

}  // namespace neurtran
