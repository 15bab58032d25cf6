#include "io/data/prediction_file.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include "io/data/array_files.hpp"
#include "io/files.hpp"
#include "io/netcdf/new_file.hpp"

namespace neurtran::io {
namespace {

/// A variable of the new file, and where an output holds it.
struct WrittenVariable {
  struct Axis {
    std::optional<std::size_t> of_grid;
    std::int64_t extent;
    std::int64_t stride;  ///< Within a sample.
  };

  std::size_t output;
  std::int64_t first;
  std::vector<Axis> axes;
  int id = -1;
};

/// The axes of plain HDF5 have numbers for names.
std::string dimension_name(const std::string& given, const std::string& owner) {
  return given.find_first_not_of("0123456789") == std::string::npos ? owner + "_" + given : given;
}

/// The names come in the order in which the user has listed the variables. None may be that of another variable.
void order_names(Prediction& output) {
  const std::vector<std::string> given = output.names;
  for (std::size_t i = 0; output.like && given.size() >= output.like->parts.size() && i < output.like->parts.size();
       ++i)
    output.names[i] = given[output.like->parts[i].given_place];
  if (std::ranges::is_permutation(given, output.variables, {}, {}, &Provenance::Variable::name)) output.names.clear();
  for (std::size_t i = 0; output.variables.size() > 1 && i < output.names.size(); ++i) {
    const auto namesake = std::ranges::find(output.variables, output.names[i], &Provenance::Variable::name);
    if (namesake != output.variables.end() &&
        (std::cmp_not_equal(namesake - output.variables.begin(), i) || output.names.size() == 1))
      invalid("the name ", Quoted{output.names[i]}, " would go to other values of the output ", Quoted{output.name},
              " than those of that variable");
  }
}

void settle_variables(Prediction& output) {
  std::int64_t size = 0;
  bool fits = true;
  for (const Provenance::Variable& variable : output.variables) {
    size += variable.size();
    fits = fits && variable.first + (variable.size() - 1) * variable.step < checked_product(span_of(output.sample));
  }
  if (!fits || size != checked_product(span_of(output.sample))) {
    if (output.like)
      invalid(output.like->title, " has ", size, " values for a sample, but the output ", Quoted{output.name},
              " has the shape ", output.sample);
    output.variables = {{output.name, "", {}, {output.sample.begin(), output.sample.end()}}};
    for (std::size_t axis = 1; axis <= output.sample.size(); ++axis)
      output.variables[0].dimensions.push_back(std::to_string(axis));
  }
  order_names(output);
  if (output.names.size() == 1 && output.variables.size() > 1 && !output.like) {  // The user wants it whole.
    output.variables.clear();
    return settle_variables(output);
  }
  if (!output.names.empty() && output.names.size() != output.variables.size())
    invalid("the output ", Quoted{output.name}, " has ", output.variables.size(), " variables, but got ",
            output.names.size(), " names");
  for (std::size_t i = output.names.size(); i < output.variables.size(); ++i)
    output.names.push_back(output.variables[i].name.substr(output.variables[i].name.rfind('/') + 1));
}

class PredictionFile {
 public:
  PredictionFile(const std::filesystem::path& path, const FileSeries& samples)
      : grid_(samples.grid),
        sizes_(grid_.sizes(0)),
        dimensions_(names_of(samples)),
        file_(path, samples.is_netcdf ? samples.files : std::vector<std::filesystem::path>(), dimensions_,
              total_length(samples)) {
    sizes_[0] = total_length(samples);
  }

  // The dimensions keep the order that the variable had, if its samples were those of the grid. Otherwise those come
  // first.
  void add(const Prediction& output, std::size_t place, std::size_t part) {
    const Provenance::Variable& variable = output.variables[part];
    const std::string& name = output.names[part];
    std::vector<std::string> counting;
    for (std::size_t axis = 0; axis < variable.shape.size(); ++axis) {
      if (variable.shape[axis] < 0) counting.push_back(variable.dimensions[axis]);
    }
    const bool keeps_order = std::ranges::is_permutation(counting, dimensions_);
    WrittenVariable written{place, variable.first, {}};
    std::vector<std::string> dimensions;
    const auto add_samples = [&](std::size_t axis) {
      written.axes.push_back({axis, sizes_[axis], 0});
      dimensions.push_back(dimensions_[axis]);
    };
    for (std::size_t axis = 0; !keeps_order && axis < dimensions_.size(); ++axis) add_samples(axis);
    std::int64_t stride = variable.step * variable.size();
    for (std::size_t axis = 0; axis < variable.shape.size(); ++axis) {
      if (const std::int64_t extent = variable.shape[axis]; extent >= 0) {
        written.axes.push_back({std::nullopt, extent, stride /= std::max<std::int64_t>(1, extent)});
        dimensions.push_back(dimension_name(variable.dimensions[axis], name));
      } else if (keeps_order) {
        add_samples(
            static_cast<std::size_t>(std::ranges::find(dimensions_, variable.dimensions[axis]) - dimensions_.begin()));
      }
    }
    if (dimensions.size() > max_rank) unsupported("a variable can have at most ", max_rank, " dimensions");
    Extents extents;
    for (const WrittenVariable::Axis& axis : written.axes) extents.push_back(axis.extent);
    std::optional<StoredVariable> like;
    if (output.like && part < output.like->parts.size())
      like.emplace(std::make_shared<DataFile>(output.like->path_of(output.like->parts[part], 0)), variable.name);
    written.id = file_.add(name, dimensions, extents, output.type, variable.units,
                           like ? like->file()->netcdf() : nullptr, like ? like->in_netcdf() : std::nullopt);
    variables_.push_back(written);
  }

  /// `box` is one of a file whose entries of the first dimension follow `before` others.
  void write(const Box& box, std::int64_t before, std::span<const View> outputs) const {
    const Extents sizes = sizes_of(box);
    for (const WrittenVariable& variable : variables_) {
      const View& rows = outputs[variable.output];
      const std::int64_t row_size = checked_product(rows.extents().subspan(1));
      Box place;
      Extents strides;
      for (const auto& [of_grid, extent, stride] : variable.axes) {
        const std::int64_t shift = of_grid == 0 ? before : 0;
        place.push_back(of_grid ? Range{box[*of_grid].begin + shift, box[*of_grid].end + shift} : Range{0, extent});
        strides.push_back(of_grid ? row_size * checked_product(span_of(sizes).subspan(*of_grid + 1)) : stride);
      }
      const Extents extents = sizes_of(place);
      std::vector<double> values(static_cast<std::size_t>(checked_product(span_of(extents))));
      copy({static_cast<const double*>(rows.data()) + variable.first, rows.type(), span_of(extents), span_of(strides)},
           {values.data(), span_of(extents)});
      file_.write(variable.id, {place.data(), place.size()}, std::move(values));
    }
  }

  [[nodiscard]] netcdf::NewFile& file() { return file_; }

 private:
  static std::vector<std::string> names_of(const FileSeries& samples) {
    std::vector<std::string> names;
    for (const std::string& one : samples.grid.dimensions) names.push_back(dimension_name(one, "sample"));
    return names;
  }

  static std::int64_t total_length(const FileSeries& samples) {
    const SampleGrid& grid = samples.grid;
    std::int64_t length = 0;
    for (std::size_t file = 0; file < grid.file_count(); ++file) {
      length += grid.sizes(file)[0];
      if (samples.moved_file == file ||
          !std::ranges::equal(span_of(grid.sizes(file)).subspan(1), span_of(grid.sizes(0)).subspan(1)))
        invalid(Quoted{samples.files[file].native()}, " has another grid than ", Quoted{samples.files[0].native()},
                ", so their predictions need a file each");
    }
    return length;
  }

  const SampleGrid& grid_;
  Extents sizes_;
  std::vector<std::string> dimensions_;
  netcdf::NewFile file_;
  std::vector<WrittenVariable> variables_;
};

void require_replaceable(const std::filesystem::path& path, const netcdf::NewFile& file,
                         const std::vector<Prediction>& outputs) {
  if (std::error_code error;
      !std::filesystem::is_regular_file(path, error) || std::filesystem::file_size(path, error) == 0)
    return;
  if (InputFile old(path); holds_variables(old) && DataFile(path).netcdf() != nullptr)
    return file.require_replaceable(path);
  std::vector<std::string> names;
  for (const Prediction& output : outputs) names.insert(names.end(), output.names.begin(), output.names.end());
  require_array_path(path, names);
}

}  // namespace

void write_predictions(const std::filesystem::path& path, const FileSeries& samples, std::vector<Prediction> outputs,
                       const Predictor& predict) {
  constexpr std::int64_t values_at_once = 1 << 21;
  std::int64_t sample_size = 1 + checked_product(span_of(samples.sample));
  for (Prediction& output : outputs) {
    settle_variables(output);
    sample_size += checked_product(span_of(output.sample));
  }
  const SampleGrid& grid = samples.grid;
  const std::int64_t most = std::max<std::int64_t>(1, values_at_once / sample_size);
  const std::int64_t step = std::min(round_up(most, samples.chunk), 4 * most);
  write_atomically_by(path, [&](const std::filesystem::path& temporary) {
    PredictionFile file(temporary, samples);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      for (std::size_t part = 0; part < outputs[i].variables.size(); ++part) file.add(outputs[i], i, part);
    }
    require_replaceable(path, file.file(), outputs);
    std::vector<std::vector<double>> values(outputs.size());
    for (std::int64_t at = 0, done = 0; at < grid.size(); at += step) {
      grid.for_each_box({at, std::min(grid.size(), at + step)}, [&](std::size_t index, const Box& box) {
        const std::int64_t count = checked_product(span_of(sizes_of(box)));
        std::vector<View> views;
        for (std::size_t i = 0; i < outputs.size(); ++i) {
          Extents extents = outputs[i].sample;
          extents.insert(extents.begin(), count);
          values[i].assign(static_cast<std::size_t>(checked_product(span_of(extents))),
                           std::numeric_limits<double>::quiet_NaN());
          views.emplace_back(values[i].data(), span_of(extents));
        }
        predict({done, done + count}, views);
        file.write(box, grid.positions(index).begin / grid.stride(0, 0), views);
        done += count;
      });
    }
    file.file().close();
  });
}

}  // namespace neurtran::io
