#include "io/data/dataset.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>

#include "base/float_mode.hpp"
#include "io/data/kept_samples.hpp"
#include "io/hdf5/calls.hpp"

namespace neurtran::io {
namespace {

bool is_hdf5_thread_safe() {
  const hdf5::Session session;
  hbool_t is_thread_safe = false;
  return H5is_library_threadsafe(&is_thread_safe) >= 0 && is_thread_safe;
}

class SeriesSource final : public Source {
 public:
  /// The `kept` samples count from the position `first`, and are about this `density` of all.
  SeriesSource(const std::shared_ptr<const FileSeries>& series, std::optional<double> fill, std::int64_t first,
               std::shared_ptr<const KeptSamples> kept, bool is_whole, double density)
      : reader_(series, fill),
        first_(first),
        kept_(std::move(kept)),
        form_{.type = reader_.type(),
              .extents = series->sample,
              .chunk = std::max<std::int64_t>(1, std::llround(static_cast<double>(series->chunk) * density)),
              .has_gaps = series->has_gaps && !fill && !is_whole,
              .title = series->title,
              .needs_host_idle = series->is_netcdf || !is_hdf5_thread_safe(),
              .provenance = series->provenance()} {
    if (form_.extents.size() >= max_rank) unsupported(form_.title, ": an array can have at most ", max_rank, " axes");
    form_.extents.insert(form_.extents.begin(), kept_->size());
  }

  [[nodiscard]] const Form& form() const override { return form_; }

  void read(Range samples, const View& to) const override {
    const OwnFloatMode mode;
    reader_.read(kept_->runs(samples, first_), to);
  }

  [[nodiscard]] Text place_of(std::int64_t sample, std::int64_t element) const override {
    return reader_.series().place_of(kept_->runs({sample, sample + 1}, first_).at(0).positions.begin, element);
  }

 private:
  mutable SeriesReader reader_;
  std::int64_t first_;
  std::shared_ptr<const KeptSamples> kept_;
  Form form_;
};

/// Pages start with an entry of the first dimension, so that those of different entries can be equal.
std::int64_t end_of_page(const SampleGrid& grid, std::int64_t position) {
  constexpr std::int64_t longest = 1 << 16;
  const std::size_t file = grid.file_at(position);
  const std::int64_t entry = grid.stride(file, 0);
  const std::int64_t local = position - grid.positions(file).begin;
  const std::int64_t left = entry <= longest ? longest / entry * entry - local % entry
                                             : std::min(entry - local % entry, longest - local % entry % longest);
  return std::min(position + left, grid.positions(file).end);
}

}  // namespace

DatasetGroup::DatasetGroup(std::vector<Member> listed) : members(std::move(listed)) {
  const OwnFloatMode mode;
  for (const Member& member : members) {
    const FileSeries& added = *series_.emplace_back(std::make_shared<FileSeries>(*member.dataset, member.expected));
    if (member.is_input && member.dataset->fill && member.dataset->skip_missing)
      invalid(added.title, ": fill and skip_missing cannot be given together");
  }
  std::vector<const FileSeries*> leads;
  for (const bool spans : {true, false}) {
    for (const std::shared_ptr<FileSeries>& one : series_) {
      if (one->spans_samples() != spans) continue;
      const auto lead =
          std::ranges::find_if(leads, [&](const FileSeries* other) { return one->has_dimensions_of(*other); });
      one->survey(lead == leads.end() ? nullptr : *lead);
      leads.push_back(one.get());
    }
  }
}

Range DatasetGroup::chosen(std::size_t member) const {
  const Dataset& dataset = *members[member].dataset;
  const std::string& title = series_[member]->title;
  const std::int64_t samples = series_[member]->grid.size();
  if (dataset.first < 0 || dataset.first > samples)
    invalid(title, ": it has ", samples, " samples, so the first cannot be number ", Position{dataset.first});
  const std::int64_t count = dataset.count.value_or(samples - dataset.first);
  if (count < 0 || count > samples - dataset.first)
    invalid(title, ": it has ", samples, " samples, so there are not ", count, " from number ", Position{dataset.first},
            " on");
  return {dataset.first, dataset.first + count};
}

std::string DatasetGroup::stamp() const {
  std::string all;
  for (const std::shared_ptr<FileSeries>& one : series_) all.append(one->stamp).append("\n\n");
  return all;
}

bool DatasetGroup::decides_skipping(std::size_t member) const {
  const auto asks = [](const Member& one) { return one.dataset->skip_missing; };
  const bool is_asked_by_input =
      std::ranges::any_of(members, [&](const Member& one) { return one.is_input && asks(one); });
  const Member& own = members[member];
  return own.is_input && !own.is_shared && !own.dataset->fill &&
         (is_asked_by_input ? asks(own) : std::ranges::any_of(members, asks));
}

void DatasetGroup::narrow(Share share, const Ranks& ranks) {
  const OwnFloatMode mode;
  std::vector<std::size_t> counting;
  std::vector<std::pair<SeriesReader, std::int64_t>> deciding;  // With the position of the first sample.
  for (std::size_t i = 0; i < members.size(); ++i) {
    if (!members[i].is_shared) counting.push_back(i);
    if (decides_skipping(i)) deciding.emplace_back(SeriesReader(series_[i], std::nullopt), chosen(i).begin);
  }
  if (counting.empty() || (deciding.empty() && share.count == 1)) return;
  const std::int64_t samples = chosen(counting[0]).size();
  for (const std::size_t i : counting) {
    if (chosen(i).size() != samples)
      invalid(series_[i]->title, " must have as many samples as ", series_[counting[0]]->title, ", which has ", samples,
              ", but has ", chosen(i).size(),
              series_[i]->has_named_samples == series_[counting[0]]->has_named_samples
                  ? ""
                  : "; give both the same sample_dims");
  }
  const Range own = share.of(samples);
  const auto kept = std::make_shared<KeptSamples>(own.begin);
  if (deciding.empty()) kept->add_all(own.size());
  std::vector<std::uint8_t> is_whole;
  const auto find_page = [&](std::int64_t at, std::int64_t limit) {
    const auto& [first_reader, shift] = deciding[0];
    const std::int64_t end = std::min(limit, end_of_page(first_reader.series().grid, shift + at) - shift);
    is_whole.assign(static_cast<std::size_t>(end - at), 1);
    for (auto& [reader, first] : deciding) reader.find_gaps({first + at, first + end}, is_whole);
  };
  if (!deciding.empty() && samples > 0) {  // Every rank takes the same page, so the order does not depend on the ranks.
    find_page(0, samples);
    if (const auto count = std::ranges::count(is_whole, 1); count > 0)
      density_ = static_cast<double>(count) / static_cast<double>(is_whole.size());
  }
  for (std::int64_t at = own.begin; !deciding.empty() && at < own.end; at += std::ssize(is_whole)) {
    find_page(at, own.end);
    kept->add_page(is_whole);
  }
  if (!deciding.empty() && samples > 0 && (share.count == 1 ? kept->size() : ranks.maximum(kept->size())) == 0) {
    const FileSeries& first = deciding[0].first.series();
    invalid(first.title, ": skip_missing leaves no sample, since each lacks a value of an input; ",
            first.has_named_samples
                ? ""
                : "a sample is a whole entry of the first dimension unless sample_dims names more, and ",
            "fill keeps such samples");
  }
  kept_ = kept;
}

std::shared_ptr<const Source> DatasetGroup::source(std::size_t member, bool with_fill) const {
  const OwnFloatMode mode;
  std::shared_ptr<const KeptSamples> kept = kept_;
  if (!kept || members[member].is_shared) {
    const auto all = std::make_shared<KeptSamples>(0);
    all->add_all(chosen(member).size());
    kept = all;
  }
  return std::make_shared<SeriesSource>(series_[member], with_fill ? members[member].dataset->fill : std::nullopt,
                                        chosen(member).begin, kept, kept_ && decides_skipping(member),
                                        kept == kept_ ? density_ : 1);
}

Array read_rows(const Source& source, Range rows) {
  Extents extents = source.form().extents;
  extents[0] = rows.size();
  Array array(source.form().type, span_of(extents));
  source.read(rows, array.view());
  if (source.form().type != DataType::int64 ||
      std::ranges::count(
          std::span(static_cast<const std::int64_t*>(array.data()), static_cast<std::size_t>(array.view().size())),
          missing_integer) == 0)
    return array;
  Array reals = Array::from(array.view(), DataType::float64);
  const std::span values(static_cast<double*>(reals.view().mutable_data()),
                         static_cast<std::size_t>(reals.view().size()));
  std::ranges::replace(values, static_cast<double>(missing_integer), std::numeric_limits<double>::quiet_NaN());
  return reals;
}

std::shared_ptr<const Source> open_dataset(const Dataset& dataset) {
  DatasetGroup group({{&dataset}});
  group.narrow({});
  return group.source(0);
}

}  // namespace neurtran::io
