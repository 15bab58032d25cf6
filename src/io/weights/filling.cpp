// Puts the arrays of a file into those of a network, once it is known which is which.
#include <algorithm>
#include <cmath>
#include <limits>
#include <ranges>

#include "base/data_type.hpp"
#include "io/weights/matching.hpp"

namespace neurtran::io::weights {
namespace {

Extents long_axes(const Extents& extents) {
  Extents kept;
  std::ranges::copy_if(extents, std::back_inserter(kept), [](std::int64_t extent) { return extent != 1; });
  return kept;
}

/// An array of the file, and what its shape allows.
struct Candidate {
  Candidate(const Match& pair, Array read) : match(pair), values(std::move(read)) {
    const Extents& given = values.extents();
    const Extents& wanted = match.wanted->extents;
    const auto fits = [&](const Extents& extents) {
      return extents.size() == wanted.size() ? extents == wanted : long_axes(extents) == long_axes(wanted);
    };
    fits_as_it_is = fits(given) && !match.is_transposed;
    fits_transposed = given.size() == 2 && fits({given[1], given[0]});
    if (long_axes(given).size() < 2) {  // Both orders are then the same.
      fits_as_it_is = fits(given) || fits_transposed;
      fits_transposed = false;
    }
  }

  [[nodiscard]] bool is_open() const { return fits_as_it_is && fits_transposed; }

  /// Whether its shape shows how the file holds the matrices of layers.
  [[nodiscard]] bool is_evidence() const {
    return match.wanted->kind == Wanted::weight && !match.is_transposed && !is_open() && values.extents().size() == 2 &&
           long_axes(values.extents()).size() == 2;
  }

  Match match;
  Array values;
  bool fits_as_it_is;
  bool fits_transposed;
};

/// Settles which of a file's square matrices are transposed.
class Orientation {
 public:
  Orientation(const std::vector<Candidate>& candidates, const NamedArrays& file, std::optional<bool> stated)
      : candidates_(candidates), stated_(stated), follows_torch_(file.is_from_torch) {
    for (const Candidate& one : candidates) {
      if (!one.is_evidence()) continue;
      if (stated && one.fits_transposed != *stated) {
        invalid("the option transposed is ", *stated ? "true" : "false", ", but the shapes show that ",
                Quoted{one.match.found->name}, *stated ? " is not transposed" : " is transposed",
                "; if only some matrices are, make it false, and mark those in the option names, as in "
                "\"fc2.weight=transpose(w2)\"");
      }
      (one.fits_transposed ? has_transposed_ : has_plain_) = true;
      if (one.fits_transposed != is_transposed_in_torch(one)) follows_torch_ = false;
    }
  }

  /// Nothing if it is open.
  [[nodiscard]] std::optional<bool> is_transposed(const Candidate& one) const {
    if (!one.is_open()) return one.fits_transposed;
    const Wanted& wanted = *one.match.wanted;
    if (stated_) return wanted.kind != Wanted::weight && *stated_ ? std::nullopt : stated_;
    if (follows_torch_ && has_torch_name(one)) return is_transposed_in_torch(one);
    const std::optional<bool> said = by_dimensions(one);
    return said && (*said ? has_plain_ : has_transposed_) ? std::nullopt : said;
  }

  /// Whether a kernel may have Keras's axes, (window..., inputs, outputs), although it has our shape.
  [[nodiscard]] bool doubts_kernel(const Candidate& one) const {
    Extents turned = one.values.extents();
    if (one.match.wanted->kind != Wanted::kernel || turned.size() < 3 || !stated_.value_or(has_transposed_))
      return false;
    std::swap(turned[0], turned[1]);
    std::rotate(turned.begin(), turned.begin() + 2, turned.end());
    return turned == one.values.extents() && long_axes(turned).size() > 1;
  }

 private:
  /// An array that an import has named after its parameter is as PyTorch has it, whatever takes it.
  static bool is_namesake(const Candidate& one) {
    return one.match.wanted->names.size() == 1 &&
           (!one.match.is_renamed || one.match.found->name.ends_with(one.match.wanted->names[0]));
  }

  static bool is_transposed_in_torch(const Candidate& one) {
    return !one.match.wanted->has_torch_axes && !is_namesake(one);
  }

  /// A bare parameter may multiply from either side. Only the weight of a module is known to be (outputs, inputs).
  static bool has_torch_name(const Candidate& one) {
    const std::string& name = one.match.found->name;
    return is_namesake(one) || name.find("weight", name.find_last_of("./") + 1) != std::string::npos;
  }

  /// In a NetCDF file, the axis of the outputs has the dimension of the layer's bias, and the other has another.
  [[nodiscard]] std::optional<bool> by_dimensions(const Candidate& matrix) const {
    const std::vector<std::string>& axes = matrix.match.found->dimensions;
    const auto layer = std::ranges::equal_range(candidates_, matrix.match.layer, {},
                                                [](const Candidate& one) { return one.match.layer; });
    if (axes.size() != 2 || axes[0] == axes[1] || layer.size() != 2 || layer.data() != &matrix) return std::nullopt;
    const std::vector<std::string>& bias = layer[1].match.found->dimensions;
    if (bias.size() != 1 || std::ranges::count(axes, bias[0]) == 0) return std::nullopt;
    return (axes[0] == bias[0]) != matrix.match.wanted->has_torch_axes;
  }

  const std::vector<Candidate>& candidates_;
  std::optional<bool> stated_;
  bool follows_torch_;
  bool has_transposed_ = false;
  bool has_plain_ = false;
};

void require_usable(const Array& reals, Wanted::Kind kind, DataType type) {
  const std::span values(static_cast<const double*>(reals.data()), static_cast<std::size_t>(reals.view().size()));
  const auto require = [&](const auto& holds, const auto&... wanted) {
    if (const auto bad = std::ranges::find_if_not(values, holds); bad != values.end())
      invalid("it must hold ", wanted..., ", but holds ", *bad);
  };
  const double most =
      type == DataType::float64 ? std::numeric_limits<double>::max() : std::numeric_limits<float>::max();
  if (is_integer(type)) require([](double value) { return value == std::trunc(value); }, "integers");
  if (kind != Wanted::constant)
    require([&](double value) { return std::abs(value) <= most; }, "finite numbers of ", type);
  if (kind == Wanted::variance) require([](double value) { return value >= 0; }, "no negative number");
  if (kind == Wanted::deviation) require([](double value) { return value > 0; }, "positive numbers");
}

void store(const Candidate& one, bool is_transposed) {
  const Wanted& wanted = *one.match.wanted;
  ConstView given = one.values.view();
  if (is_transposed) {
    const Extents& extents = one.values.extents();
    given = {given.data(), given.type(), span_of({extents[1], extents[0]}), span_of({1, extents[1]})};
  }
  const DataType type = wanted.stretches[0].array->view().type();
  require_usable(Array::from(given, DataType::float64), wanted.kind, type);
  const Array dense = Array::from(given, type);
  for (const Stretch& stretch : wanted.stretches) {
    copy({advance(dense.data(), stretch.from, size_of(type)), type, {&stretch.count, 1}},
         {advance(stretch.array->view().mutable_data(), stretch.to, size_of(type)), type, {&stretch.count, 1}});
  }
}

std::vector<Candidate> read_matches(const std::vector<Match>& matches) {
  std::vector<Candidate> candidates;
  std::vector<Text> misfits;
  for (const Match& match : matches) {
    const Quoted name{match.found->name};
    const Candidate& one = candidates.emplace_back(match, in_context(match.found->read, name));
    if (one.fits_as_it_is || one.fits_transposed) continue;
    misfits.push_back(Text::of(name, " has the shape ", one.values.extents(),
                               match.is_transposed ? " before it is transposed" : "", " where ",
                               Quoted{match.wanted->names[0]}, " needs ", match.wanted->extents));
  }
  if (!misfits.empty()) invalid(shortened(misfits));
  return candidates;
}

}  // namespace

StoredWeights filled(const Model& model, const NamedArrays& file, const WeightOptions& options) {
  const Architecture& architecture = model.architecture();
  StoredWeights stored = model.stored();
  std::vector<std::vector<Form>> layers;
  for (std::size_t layer = 0; layer < stored.size(); ++layer) layers.push_back(forms_of(architecture, layer, stored));
  const std::vector<Candidate> candidates = read_matches(match_names(layers, file, options));
  if (file.is_from_torch) require_torch_flattening(architecture);

  const Orientation orientation(candidates, file, options.transposed);
  std::vector<Text> open;
  for (const Candidate& one : candidates) {
    const Quoted name{one.match.found->name};
    if (orientation.doubts_kernel(one))
      unsupported("the file's matrices are transposed, so the order of the axes of the kernel ", name, " is unknown");
    const std::optional<bool> is_transposed = orientation.is_transposed(one);
    if (!is_transposed) open.push_back(Text::of(name));
    in_context([&] { store(one, is_transposed.value_or(false)); }, name);
    // Training would otherwise fit a `standardize` layer, and so overwrite what it has been given.
    constexpr double yes = 1;
    if (const auto mark = stored[one.match.layer].find("fitted"); mark != stored[one.match.layer].end())
      copy({&yes, DataType::float64, {}}, mark->second.view());
  }
  if (open.empty()) return stored;
  invalid("the file leaves open which way round it has the square ", open.size() == 1 ? "matrix " : "matrices ",
          shortened(open), "; ",
          options.transposed ? "make the option transposed false, and mark each matrix that is so in the option names, "
                               "as in \"fc2.weight=transpose(w2)\""
                             : "make the option transposed false if its matrices have the axes of parameter_shape, as "
                               "PyTorch's do, and true if not");
}

}  // namespace neurtran::io::weights
