// What a `Dataset` stands for: its files, its variables, and how those make up a sample.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "io/data/sample_grid.hpp"
#include "io/data/stored_variable.hpp"
#include "neurtran/outline.hpp"
#include "neurtran/training.hpp"

namespace neurtran::io {

/// The files that a pattern fits come in the order of their names, with numbers by their value.
std::vector<std::filesystem::path> files_of(const Dataset& dataset);

/// The words of a list of names, which has blanks or commas between them.
std::vector<std::string> names_in_list(std::string_view text);

/// What a network knows of the array that a dataset is for.
struct Expectation {
  std::optional<Extents> sample;  ///< With -1 for a free extent.
  const Provenance* trained_on = nullptr;
  /// That of all the inputs, or of all the outputs.
  std::span<const Provenance> siblings{};  // NOLINT(readability-redundant-member-init)
};

/// Refuses a variable whose levels, or other features, run the other way than those of its namesake in the training.
void require_same_directions(const Provenance& found, const Provenance& trained_on);

/// It is made from the headers of all the files, and refuses one that does not fit the first.
class FileSeries {
 public:
  struct Part {
    std::string name;
    std::optional<std::filesystem::path> own_file;  ///< It serves for each of the series.
    std::string units;
    std::vector<std::string> features;  ///< Its dimensions that count no samples.
    Extents extents;                    ///< Of those.
    std::vector<std::string> dimensions;
    std::map<std::string, std::int64_t> directions;  ///< Of the features' coordinates.
    std::size_t given_place = 0;                     ///< In the dataset's list of names.

    /// What it fills of a sample: these dimensions, which may be more than its own, from `first` on and `step` apart.
    std::vector<std::string> filled;
    Extents filled_extents;
    std::int64_t first = 0;
    std::int64_t step = 1;
  };

  /// It reads only the first file. `survey` does the rest.
  FileSeries(const Dataset& dataset, const Expectation& expected);

  /// Whether its own variables have all the dimensions that count samples.
  [[nodiscard]] bool spans_samples() const { return spans_samples_; }
  [[nodiscard]] bool has_dimensions_of(const FileSeries& other) const;

  /// A `lead` has the same dimensions, and decides their order. It also decides their lengths, unless this spans them.
  void survey(const FileSeries* lead);

  [[nodiscard]] const std::filesystem::path& path_of(const Part& part, std::size_t file) const;

  /// For each of `grid.dimensions`, and then of `part.filled`, the variable's axis. There is none where it is
  /// broadcast. It refuses a variable that does not fit.
  [[nodiscard]] std::vector<std::optional<std::size_t>> axes_of(const StoredVariable& variable, const Part& part,
                                                                std::size_t file) const;

  [[nodiscard]] Provenance provenance() const;

  /// As in "variable 'T' of 'day3.nc', at time 2, lev 5, lat 0, lon 7".
  [[nodiscard]] Text place_of(std::int64_t position, std::int64_t element) const;

  std::vector<std::filesystem::path> files;
  std::vector<Part> parts;
  SampleGrid grid;
  bool has_named_samples = false;
  Extents sample;
  DataType type = DataType::int64;
  bool has_gaps = false;
  bool is_netcdf = false;
  std::int64_t chunk = 1;                 ///< As a `Source` has it.
  std::optional<std::size_t> moved_file;  ///< The first whose samples have other coordinates than the first file's.
  std::string title;
  std::string stamp;  ///< It differs for other files, and for other options.

 private:
  using Coordinates = std::map<std::string, std::vector<double>>;

  void add_known_parts(const std::vector<std::string>& known, const DataFile& first);
  void find_parts(const Dataset& dataset, const Provenance* trained_on, const DataFile& first);
  void find_dimensions(const Dataset& dataset, const Provenance* trained_on, const std::shared_ptr<DataFile>& first);
  void compare_with_training(const Expectation& expected) const;
  void arrange(const std::optional<Extents>& wanted);
  void survey_file(std::size_t file, const FileSeries* lead, std::vector<Coordinates>& of_features);
  [[nodiscard]] Extents sizes_in(const DataFile& file,
                                 std::span<const std::unique_ptr<StoredVariable>> variables) const;
  void note(const StoredVariable& variable, const Part& part, std::size_t file, Coordinates& of_features);

  bool spans_samples_ = false;
  bool is_surveyed_ = false;  ///< From then on, a file may have grown along its first dimension.
  std::vector<std::shared_ptr<const Coordinates>> sample_coordinates_;  ///< Of each file. Equal ones are shared.
};

}  // namespace neurtran::io
