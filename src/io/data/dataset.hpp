// From the `Dataset`s of a call to their sources, as docs/datasets.md describes. Errors name the variable and the file.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "distributed/ranks.hpp"
#include "io/data/file_series.hpp"
#include "train/data/source.hpp"

namespace neurtran::io {

class KeptSamples;

/// The datasets of one call, whose samples belong together.
class DatasetGroup {
 public:
  struct Member {
    const Dataset* dataset;  ///< It must outlive the group.
    bool is_input = true;
    Expectation expected{};  // NOLINT(readability-redundant-member-init): so that it can be left out.
    bool is_shared = false;  ///< All of it serves each sample.
  };

  /// Reads the headers of all the files.
  explicit DatasetGroup(std::vector<Member> listed);

  [[nodiscard]] const FileSeries& series(std::size_t member) const { return *series_[member]; }

  /// The positions in its grid that `first` and `count` choose.
  [[nodiscard]] Range chosen(std::size_t member) const;

  /// It is the same on two ranks only if they have the same samples.
  [[nodiscard]] std::string stamp() const;

  /// Whether a missing value of this member takes its sample out.
  [[nodiscard]] bool decides_skipping(std::size_t member) const;

  /// Keeps this share of the samples, without those that `skip_missing` leaves out. Until then it has them all. The
  /// `ranks` that share them call it together.
  void narrow(Share share, const Ranks& ranks = {});

  /// Without its fill, it has gaps in the place of that.
  [[nodiscard]] std::shared_ptr<const Source> source(std::size_t member, bool with_fill = true) const;

  std::vector<Member> members;

 private:
  std::vector<std::shared_ptr<FileSeries>> series_;
  double density_ = 1;  ///< The part of the first samples that is kept. A fixed mask keeps as much of each chunk.
  std::shared_ptr<const KeptSamples> kept_;
};

/// Integers come as float64 if one is missing, which is then a NaN.
Array read_rows(const Source& source, Range rows);

/// A dataset on its own, as an input.
std::shared_ptr<const Source> open_dataset(const Dataset& dataset);

}  // namespace neurtran::io
