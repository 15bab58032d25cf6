// The public calls that go through datasets without training.
#include <algorithm>
#include <cmath>
#include <limits>

#include "api/datasets.hpp"
#include "api/network_state.hpp"
#include "base/data_type.hpp"
#include "base/float_mode.hpp"
#include "io/data/prediction_file.hpp"
#include "neurtran/files.hpp"
#include "nn/model/batches.hpp"

namespace neurtran {
namespace {

/// Clears the samples that lack a value, so that the network takes them, and marks those.
void clear_gaps(const View& rows, std::vector<bool>& is_skipped) {
  if (!is_real(rows.type())) return;
  with_real_type(rows.type(), [&]<class T>(T) {
    const auto size = static_cast<std::size_t>(checked_product(rows.extents().subspan(1)));
    for (std::size_t row = 0; row < is_skipped.size(); ++row) {
      const std::span sample(static_cast<T*>(rows.mutable_data()) + row * size, size);
      if (std::ranges::none_of(sample, [](T value) { return std::isnan(static_cast<double>(value)); })) continue;
      is_skipped[row] = true;
      std::ranges::fill(sample, T{});
    }
  });
}

/// A batch that holds the one sample of `row` twice. A model that squeezes keeps the axis of samples only for several.
ConstView twice(const ConstView& row) {
  std::vector extents(row.extents().begin(), row.extents().end());
  std::vector strides(row.strides().begin(), row.strides().end());
  extents[0] = 2;
  strides[0] = 0;
  ConstView rows(row.data(), row.type(), extents, strides);
  rows.set_name(row.name());
  rows.set_origin(row.origin());
  return rows;
}

/// The inputs of `predict_to_file`.
class StreamedInputs {
 public:
  StreamedInputs(const std::vector<Samples>& x, const TrainableModel& net) : data_{x}, group_(group_of(data_, &net)) {
    for (std::size_t i = 0; group_ && i < group_->members.size(); ++i) {
      sources_.push_back(group_->source(i));
      if (!lead_ || (!group_->series(*lead_).spans_samples() && group_->series(i).spans_samples())) lead_ = i;
    }
  }

  /// The dataset whose grid the samples have, if there is one.
  [[nodiscard]] const io::FileSeries* grid() const { return lead_ ? &group_->series(*lead_) : nullptr; }
  [[nodiscard]] Range positions(const io::FileSeries& samples) const {
    return lead_ ? group_->chosen(*lead_) : Range{0, samples.grid.size()};
  }

  void require_samples(std::int64_t count, const std::filesystem::path& output) const {
    for (std::size_t member = 0; const Samples& samples : data_.x) {
      const auto* const array = std::get_if<ConstView>(&samples);
      if (array != nullptr &&
          (array->device() != DeviceKind::host || array->has_samples_last() || array->extents().empty()))
        unsupported("predict_to_file takes arrays of the host, with the samples outermost");
      const std::int64_t found = array != nullptr ? array->extents()[0] : sources_[member]->form().extents[0];
      if (found != count) invalid("each input must have the ", count, " samples of the grid, but one has ", found);
      for (const std::filesystem::path& file :
           array != nullptr ? std::vector<std::filesystem::path>() : group_->series(member++).files) {
        if (std::error_code error; std::filesystem::equivalent(file, output, error))
          invalid("it is an input too; name a new file");
      }
    }
  }

  /// The views last until the next call.
  std::vector<ConstView> read(Range rows, std::vector<bool>& is_skipped) {
    is_skipped.assign(static_cast<std::size_t>(rows.size()), false);
    arrays_.clear();
    arrays_.reserve(sources_.size());
    std::vector<ConstView> views;
    for (const Samples& samples : data_.x) {
      if (const auto* const array = std::get_if<ConstView>(&samples)) {
        views.emplace_back(rows_of(*array, rows)).set_name(array->name());
        continue;
      }
      const std::size_t member = arrays_.size();
      const View view = arrays_.emplace_back(io::read_rows(*sources_[member], rows)).view();
      if (group_->decides_skipping(member)) clear_gaps(view, is_skipped);
      views.emplace_back(view).set_name(std::get<Dataset>(samples).name);
      views.back().set_origin(std::get<Dataset>(samples).origin.value_or(0));
    }
    return views;
  }

 private:
  Data data_;
  std::shared_ptr<io::DatasetGroup> group_;
  std::vector<std::shared_ptr<const Source>> sources_;
  std::optional<std::size_t> lead_;
  std::vector<Array> arrays_;
};

std::shared_ptr<io::FileSeries> open_like(Dataset like, const io::Expectation& expected, const io::FileSeries* grid) {
  if (like.path.empty()) return nullptr;
  for (std::size_t i = 0, count = like.sample_dims.empty() && grid != nullptr && grid->has_named_samples
                                      ? grid->grid.dimensions.size()
                                      : 0;
       i < count; ++i)
    like.sample_dims += grid->grid.dimensions[i] + " ";
  const auto series = std::make_shared<io::FileSeries>(like, expected);
  if (grid == nullptr) series->survey(nullptr);
  return series;
}

/// For an output of means and then spreads, each variable is followed by a second, with "_log_std" behind its name.
void add_spreads(io::Prediction& output, std::size_t axis) {
  const std::int64_t half = checked_product(span_of(output.sample)) / 2;
  if (axis != 1 || output.variables.empty()) return;
  for (std::size_t i = 0, count = output.variables.size(); i < count; ++i) {
    Provenance::Variable spread = output.variables[i];
    spread.name += "_log_std";
    spread.units.clear();
    spread.first += half;
    output.variables.push_back(spread);
    if (output.names.size() == count + i)
      output.names.push_back(output.names[output.like ? output.like->parts[i].given_place : i] + "_log_std");
  }
}

}  // namespace

void Network::predict_to_file(const std::vector<Samples>& x, const std::filesystem::path& path,
                              const std::vector<OutputVariable>& outputs) const {
  const OwnFloatMode mode;
  const State& held = state();
  held.model.require_whole_field("predict_to_file");
  const std::vector<std::string>& names = held.model.architecture().output_names;
  if (outputs.size() > names.size())
    invalid("this network has ", names.size(), " outputs, but got variables for ", outputs.size());
  StreamedInputs inputs(x, held);
  const io::FileSeries* grid = inputs.grid();
  std::vector<io::Prediction> predictions;
  std::vector<std::size_t> places;
  for (const OutputVariable& wanted : outputs.empty() ? std::vector<OutputVariable>(names.size()) : outputs) {
    const std::size_t place =
        places.emplace_back(wanted.like.name.empty() ? places.size() : place_of(wanted.like.name, names, "output"));
    const io::Expectation expected = expectation_for(held, wanted.like, place, false);
    io::Prediction& added = predictions.emplace_back(io::Prediction{names[place],
                                                                    {},
                                                                    held.model.architecture().type,
                                                                    {},
                                                                    open_like(wanted.like, expected, grid),
                                                                    io::names_in_list(wanted.names)});
    if (grid == nullptr) grid = added.like.get();
    if (added.like || expected.trained_on != nullptr)
      added.variables = added.like ? added.like->provenance().variables : expected.trained_on->variables;
  }
  if (grid == nullptr)
    invalid("predict_to_file needs a dataset among its inputs, or a variable to be like, for the grid");
  const Range positions = inputs.positions(*grid);
  in_context([&] { inputs.require_samples(positions.size(), path); }, "writing ", Quoted{path.native()});
  if (positions.empty()) invalid("predict_to_file needs at least one sample, but x has none");

  std::vector<bool> is_skipped;
  std::vector<ConstView> first = inputs.read({0, 1}, is_skipped);
  std::ranges::transform(first, first.begin(), twice);
  const std::shared_ptr<const Specialization> shapes = held.model.specialization_for(first);
  const auto counts_samples = [](const TensorSpec& spec) { return spec.sample_axis == 0 && !spec.is_shared; };
  if (!shapes->has_samples || shapes->has_graphs || !std::ranges::all_of(shapes->inputs, counts_samples) ||
      !std::ranges::all_of(shapes->outputs, counts_samples))
    unsupported(
        "predict_to_file needs a network that keeps its samples apart, and whose arrays all have their samples first; "
        "use predict");
  for (std::size_t i = 0; i < places.size(); ++i) {
    predictions[i].sample = shapes->outputs[places[i]].extents;
    if (held.trainer && !held.trainer->criterion().is_custom() && held.trainer->criterion().loss(places[i]).has_spread)
      add_spreads(predictions[i], shapes->outputs[places[i]].channels);
  }
  const auto fill = [&](Range part, std::span<const View> results) {
    const Range own = intersect(part, positions);
    if (own.empty()) return;
    std::vector<View> y;
    for (const View& result : results) {
      y.push_back(rows_of(result, {own.begin - part.begin, own.end - part.begin}));
      y.back().set_name(names[places[y.size() - 1]]);
    }
    predict(inputs.read({own.begin - positions.begin, own.end - positions.begin}, is_skipped), y);
    for (const View& rows : y) {
      const std::int64_t size = rows.size() / own.size();
      for (std::int64_t row = 0; row < own.size(); ++row) {
        if (is_skipped[static_cast<std::size_t>(row)])
          std::fill_n(static_cast<double*>(rows.mutable_data()) + row * size, size,
                      std::numeric_limits<double>::quiet_NaN());
      }
    }
  };
  in_context([&] { io::write_predictions(path, *grid, std::move(predictions), fill); }, "writing ",
             Quoted{path.native()});
}

std::vector<std::filesystem::path> files_of(const Dataset& dataset) { return io::files_of(dataset); }

struct DatasetReader::Sources {
  std::vector<std::shared_ptr<const Source>> all;
};

DatasetReader::DatasetReader(const Data& data, const Network* network) {
  const OwnFloatMode mode;
  const std::shared_ptr<io::DatasetGroup> group =
      group_of(data, network != nullptr ? &NetworkInternals::state_of(*network) : nullptr);
  const std::size_t count = data.x.size() + data.y.size();
  if (!group || group->members.size() != count + data.weights.size() + data.mask.size())
    invalid("a DatasetReader takes datasets, and no arrays");
  group->narrow({});
  const auto sources = std::make_shared<Sources>();
  for (std::size_t i = 0; i < count; ++i) sources->all.push_back(group->source(i));
  sources_ = sources;
}

std::vector<std::int64_t> DatasetReader::shape(std::size_t place) const {
  const Extents& extents = sources_->all.at(place)->form().extents;
  return {extents.begin(), extents.end()};
}

const std::vector<Provenance::Variable>& DatasetReader::variables(std::size_t place) const {
  return sources_->all.at(place)->form().provenance.variables;
}

OwnedArray DatasetReader::read(std::size_t place, std::int64_t first, std::int64_t count) const {
  const OwnFloatMode mode;
  const Source& source = *sources_->all.at(place);
  if (const std::int64_t size = source.form().extents[0];
      first < 0 || count < 0 || first > size || count > size - first)
    invalid(source.form().title, " has ", size, " samples, so there are not ", count, " from number ", Position{first},
            " on");
  const Array rows = io::read_rows(source, {first, first + count});
  OwnedArray array(rows.view().type(), {rows.extents().begin(), rows.extents().end()});
  copy(rows.view(), array.view());
  return array;
}

}  // namespace neurtran
