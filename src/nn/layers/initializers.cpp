#include "nn/layers/initializers.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <span>
#include <vector>

#include "base/attributes.hpp"
#include "base/data_type.hpp"

namespace neurtran {
namespace {

using enum Start::Rule;

struct NamedRule {
  std::string_view name;
  Start::Rule rule;
  double value = 0;
};

constexpr std::array<NamedRule, 10> named_rules{{{"glorot_uniform", glorot_uniform},
                                                 {"glorot_normal", glorot_normal},
                                                 {"he_uniform", he_uniform},
                                                 {"he_normal", he_normal},
                                                 {"lecun_uniform", lecun_uniform},
                                                 {"lecun_normal", lecun_normal},
                                                 {"orthogonal", orthogonal},
                                                 {"identity", identity},
                                                 {"zeros", Start::Rule::constant},
                                                 {"ones", Start::Rule::constant, 1}}};

/// Twice the reciprocal of the variance.
double fans_of(const Start& start) {
  if (start.rule == he_uniform || start.rule == he_normal) return static_cast<double>(start.fan_in);
  const bool is_lecun = start.rule == lecun_uniform || start.rule == lecun_normal;
  return static_cast<double>(start.fan_in + (is_lecun ? start.fan_in : start.fan_out));
}

/// By the Box-Muller transform.
double normal(const RandomStream& random, std::int64_t position) {
  return std::sqrt(-2 * std::log1p(-random.uniform(2 * position))) *
         std::cos(2 * std::numbers::pi * random.uniform(2 * position + 1));
}

double dot(std::span<const double> a, std::span<const double> b) {
  std::array<double, 4> sums{};
  std::size_t i = 0;
  for (; i + sums.size() <= a.size(); i += sums.size()) {
    for (std::size_t lane = 0; lane < sums.size(); ++lane) sums[lane] += a[i + lane] * b[i + lane];
  }
  for (; i < a.size(); ++i) sums[0] += a[i] * b[i];
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

/// Makes the consecutive vectors of this `length` orthonormal, by the modified Gram-Schmidt process. From normal
/// numbers, that gives every orthonormal set the same chance.
void orthonormalize(std::span<double> vectors, std::size_t length) {
  const auto remove_overlap = [&](std::size_t at, std::size_t earlier) {
    const std::span<double> vector = vectors.subspan(at, length);
    const std::span<const double> unit = vectors.subspan(earlier, length);
    const double overlap = dot(vector, unit);
    for (std::size_t i = 0; i < length; ++i) vector[i] -= overlap * unit[i];
  };
  constexpr std::size_t cached_vectors = 16;
  for (std::size_t first = 0; first < vectors.size(); first += cached_vectors * length) {
    const std::size_t end = std::min(vectors.size(), first + cached_vectors * length);
    for (std::size_t earlier = 0; earlier < end; earlier += length) {
      if (earlier >= first) {
        const std::span<double> vector = vectors.subspan(earlier, length);
        const double norm = std::sqrt(dot(vector, vector));
        for (double& element : vector) element /= norm;
      }
      for (std::size_t at = std::max(first, earlier + length); at < end; at += length) remove_overlap(at, earlier);
    }
  }
}

/// The axes of a weight, as `Start` describes them.
struct Matrices {
  Matrices(const View& values, const Start& start) {
    const auto extents = values.extents();
    for (const std::int64_t extent : extents.last(start.kernel_axes)) {
      taps *= extent;
      central_tap = central_tap * extent + (extent - 1) / 2;
    }
    columns = extents[extents.size() - start.kernel_axes - 1];
    rows = values.size() / (start.blocks * columns * taps);
  }

  std::int64_t rows = 1;
  std::int64_t columns = 1;
  std::int64_t taps = 1;
  std::int64_t central_tap = 0;  ///< The one that "same" padding puts on the output's own cell.
};

template <class T>
void set_orthogonal(std::span<T> values, const Matrices& matrices, const RandomStream& random) {
  const auto rows = static_cast<std::size_t>(matrices.rows);
  const auto width = static_cast<std::size_t>(matrices.columns * matrices.taps);
  std::vector<double> block(rows * width);
  for (std::size_t first = 0; first < values.size(); first += block.size()) {
    for (std::size_t i = 0; i < block.size(); ++i) block[i] = normal(random, static_cast<std::int64_t>(first + i));
    orthonormalize(block, std::max(rows, width));
    for (std::size_t i = 0; i < block.size(); ++i)
      values[first + i] = static_cast<T>(block[rows <= width ? i : i % width * rows + i / width]);
  }
}

}  // namespace

Start Start::chosen_by(std::optional<std::string_view> text) const {
  if (!text) return *this;
  Start chosen = *this;
  const auto* named =
      std::ranges::find_if(named_rules, [&](const NamedRule& one) { return is_one_of(*text, {one.name}); });
  if (named != named_rules.end()) {
    chosen.rule = named->rule;
    chosen.value = named->value;
  } else if (const auto first = text->find_first_not_of(' ');
             first != std::string_view::npos && first == text->find_first_of("+-.0123456789")) {
    chosen.rule = Rule::constant;
    chosen.value = required(read_real({{std::string(option), std::string(*text)}}, option), option);
  } else {
    unsupported(option, " must be a number, or one of ", names_in(named_rules), ", but is ", Quoted{*text});
  }
  if (chosen.rule != Rule::constant && fan_in == 0)
    invalid(option, " must be a number, zeros or ones, since that weight is no matrix, but is ", Quoted{*text});
  return chosen;
}

void initialize(const View& values, const Start& start, const RandomStream& random) {
  with_real_type(values.type(), [&]<class T>(T) {
    const std::span<T> all(static_cast<T*>(values.mutable_data()), static_cast<std::size_t>(values.size()));
    const auto set_each = [&](const auto& value_at) {
      for (std::int64_t i = 0; T& element : all) element = static_cast<T>(value_at(i++));
    };
    switch (start.rule) {
      case Start::Rule::constant:
        if (!std::isfinite(static_cast<T>(start.value)))
          invalid(start.option, " is ", start.value, ", which is too large for ", values.type());
        return set_each([&](std::int64_t) { return start.value; });
      case glorot_uniform:
      case he_uniform:
      case lecun_uniform:
        return set_each(
            [&, bound = std::sqrt(6 / fans_of(start))](std::int64_t i) { return bound * (2 * random.uniform(i) - 1); });
      case glorot_normal:
      case he_normal:
      case lecun_normal:
        return set_each(
            [&, deviation = std::sqrt(2 / fans_of(start))](std::int64_t i) { return deviation * normal(random, i); });
      case orthogonal: return set_orthogonal(all, Matrices(values, start), random);
      case identity:
        return set_each([m = Matrices(values, start)](std::int64_t i) {
          return i % m.taps == m.central_tap && i / m.taps % m.columns == i / (m.taps * m.columns) % m.rows ? 1 : 0;
        });
    }
  });
}

}  // namespace neurtran
