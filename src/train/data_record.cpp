#include "train/data_record.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "base/data_type.hpp"
#include "nn/model/batches.hpp"

namespace neurtran {
namespace {

constexpr double farthest = std::numeric_limits<float>::max();

/// The element `i` of a sample has the range `i / stride % count`.
struct RangeLayout {
  std::int64_t count = 1;
  std::int64_t stride = 1;
};

/// `declared` has -1 for the free extents of `sample`, and is null if any might be.
RangeLayout layout_of(const Extents& sample, const Extents* declared, bool has_channels_last) {
  constexpr std::int64_t most_elements = 1 << 16;
  const std::int64_t size = checked_product(span_of(sample));
  if (declared != nullptr && declared->size() != sample.size()) declared = nullptr;
  const auto is_free = [&](std::size_t axis) {
    return declared == nullptr ? sample.size() > 1 : (*declared)[axis] == free_extent;
  };
  bool has_free = false;
  for (std::size_t axis = 0; axis < sample.size(); ++axis) has_free = has_free || is_free(axis);
  if (!has_free && size <= most_elements) return {std::max<std::int64_t>(1, size), 1};
  const std::size_t axis = has_channels_last || is_free(0) ? sample.size() - 1 : 0;
  if (is_free(axis) || size == 0 || sample[axis] > most_elements) return {};
  return {sample[axis], checked_product(span_of(sample).subspan(axis + 1))};
}

RangeLayout layout_of_input(const Architecture& architecture, const Specialization& shapes, std::size_t input,
                            std::int64_t length = 1) {
  return layout_of(shapes.inputs[input].extents_at(length),
                   architecture.base ? &architecture.base->inputs[input].extents : nullptr,
                   shapes.results[input].layout == Layout::channels_last);
}

void make_room(Provenance& record, RangeLayout layout) {
  if (std::ssize(record.least) == layout.count) return;
  record.least.assign(static_cast<std::size_t>(layout.count), std::numeric_limits<double>::max());
  record.most.assign(record.least.size(), std::numeric_limits<double>::lowest());
}

template <class Counts>
void widen(Provenance& record, RangeLayout layout, std::span<const double> values, std::int64_t size,
           const Counts& counts) {
  for (std::int64_t row = 0; size > 0 && row < std::ssize(values) / size; ++row) {
    std::size_t entry = 0;
    for (std::int64_t element = 0, run = 0; element < size; ++element) {
      if (const double value = values[static_cast<std::size_t>(row * size + element)];
          std::isfinite(value) && counts(row, element)) {
        record.least[entry] = std::min(record.least[entry], value);
        record.most[entry] = std::max(record.most[entry], value);
      }
      if (++run < layout.stride) continue;
      run = 0;
      if (++entry == record.least.size()) entry = 0;
    }
  }
}

void join_ranks(Provenance& record, const Ranks& ranks) {
  if (ranks.is_alone()) return;
  std::vector<double> both = record.most;
  for (const double least : record.least) both.push_back(-least);
  ranks.maximum({both.data(), {std::ssize(both)}});
  for (std::size_t i = 0; i < record.most.size(); ++i) {
    record.most[i] = both[i];
    record.least[i] = -both[record.most.size() + i];
  }
}

/// In widths of the range.
double distance_from(double least, double most, double value) {
  if (value >= least && value <= most) return 0;
  const double beyond = value < least ? least - value : value - most;
  return beyond < (most - least) * farthest ? beyond / (most - least) : farthest;
}

}  // namespace

void DataRecord::note(const Architecture& architecture, const Examples& examples, const Batch& batch,
                      const Ranks& ranks, bool fetches) {
  const Specialization& shapes = examples.shapes();
  if (shapes.split) return;
  const auto is_on_host = [](const Examples::Field& field) { return field.rows.device() == DeviceKind::host; };
  const bool looks = batch.size() > 0 && (fetches || std::ranges::all_of(examples.fields(), is_on_host));
  ScoredTerms scored;
  if (looks) scored.find(examples, batch);
  std::vector<std::uint8_t> is_scored;
  for (std::int64_t row = 0; looks && row < batch.size(); ++row) is_scored.push_back(scored.counts(row) ? 1 : 0);
  inputs.resize(architecture.input_names.size());
  outputs.resize(architecture.output_names.size());
  for (std::size_t i = 0; i < examples.fields().size(); ++i) {
    const Examples::Field& field = examples.fields()[i];
    if (field.role == Examples::Field::weights || field.role == Examples::Field::mask) continue;
    const bool is_input = field.role == Examples::Field::input;
    Provenance& record = (is_input ? inputs : outputs)[field.spec];
    if (field.source) {
      record.variables = field.source->form().provenance.variables;
      record.sample_dims = field.source->form().provenance.sample_dims;
    }
    if (is_input ? shapes.inputs[i].element_kind != ElementKind::reals
                 : examples.outputs()[field.spec].demand.kind != Demand::values ||
                       examples.outputs()[field.spec].demand.class_axis)
      continue;
    const TensorSpec spec = is_input ? shapes.inputs[i] : examples.target_spec(field.spec);
    const RangeLayout layout =
        is_input
            ? layout_of_input(architecture, shapes, i)
            : layout_of(spec.extents, architecture.base ? &architecture.base->outputs[field.spec].extents : nullptr,
                        spec.channels == spec.extents.size());
    make_room(record, layout);
    const auto counts = [&](std::int64_t row, std::int64_t element) {
      if (!is_input) return scored.counts(field.spec, row, element);
      return field.is_shared || field.symbol != Symbol::samples || is_scored[static_cast<std::size_t>(row)] != 0;
    };
    if (looks) widen(record, layout, values_of(examples, batch, i), field.row_size(), counts);
    join_ranks(record, ranks);
  }
}

void DataRecord::extrapolation(const Model& model, std::span<const ConstView> x, const View& distances) const {
  model.require_whole_field("extrapolation");
  const Architecture& architecture = model.architecture();
  const std::shared_ptr<const Specialization> shapes = model.specialization_for(x, Lengths::any);
  if (shapes->has_graphs) unsupported("extrapolation takes no network on graphs");
  ShortList<ConstView, max_inputs_and_outputs> ordered;
  for (const ConstView* array : in_order(x, architecture.input_names, "input")) ordered.push_back(*array);
  Batches batches(*shapes, shapes->length_in({ordered.data(), ordered.size()}));
  for (std::size_t i = 0; i < ordered.size(); ++i)
    batches.add_input(ordered[i], shapes->inputs[i],
                      ordered.size() == 1 ? std::string_view("x") : architecture.input_names[i]);
  require_real(distances, "distances");
  if (distances.size() != batches.samples() || (distances.size() > 0 && distances.data() == nullptr))
    invalid("distances needs a number for each of the ", batches.samples(), " samples, but has ", distances.size());

  thread_local std::vector<double> found;
  found.assign(static_cast<std::size_t>(batches.samples()), 0);
  for (std::size_t i = 0; i < ordered.size(); ++i) {
    if (shapes->inputs[i].element_kind != ElementKind::reals) continue;
    const RangeLayout layout = layout_of_input(architecture, *shapes, i, batches.length());
    if (i >= inputs.size() || std::ssize(inputs[i].least) != layout.count || inputs[i].least[0] > inputs[i].most[0])
      invalid(
          "the network does not know the ranges of its inputs; fit notes those of arrays on the host, and adapt those "
          "of any");
    const Fetched fetched(batches.views()[i]);
    const ConstView& rows = *fetched;
    const std::int64_t size = checked_product(rows.extents().subspan(1));
    const bool is_narrow = shapes->inputs[i].type == DataType::float32;  // Training saw the values as rounded to that.
    const auto measure = [&]<class T>(T) {
      for (std::int64_t row = 0; row < std::ssize(found); ++row) {
        const std::int64_t first = shapes->inputs[i].is_shared ? 0 : row * size;
        double& distance = found[static_cast<std::size_t>(row)];
        for_each_line(rows, {first, first + size},
                      [&](std::int64_t at, std::int64_t step, std::int64_t done, std::int64_t count) {
                        for (std::int64_t k = 0; k < count; ++k) {
                          const auto value = static_cast<double>(static_cast<const T*>(rows.data())[at + k * step]);
                          const auto entry = static_cast<std::size_t>(
                              layout.count == size ? done + k : (done + k) / layout.stride % layout.count);
                          distance = std::max(distance, distance_from(inputs[i].least[entry], inputs[i].most[entry],
                                                                      is_narrow ? static_cast<float>(value) : value));
                        }
                      });
      }
    };
    with_type(rows.type(), measure);
  }
  model.target().copy({found.data(), distances.extents()}, distances);
}

}  // namespace neurtran
