#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "nn/build/architecture.hpp"
#include "runtime/executable.hpp"

namespace neurtran {

using Parts = std::span<const Range>;

std::vector<Range> trained_parts(const Architecture& architecture);

/// For a vector in the host's memory.
std::string_view bytes_of(const ConstView& vector);

/// `l1` times the sum of `|w|`, plus `l2` times the sum of `w^2`.
struct Penalty {
  double l1;
  double l2;
};

/// Passes over the parts that train of vectors like `Model::parameters()`, which lie where `target` runs its plans.
/// Their sums go in one order, in float64 where there is that.
class Vectors {
 public:
  Vectors(std::vector<Range> parts, Penalty penalty) : parts_(std::move(parts)), penalty_(penalty) {}
  Vectors(const Vectors& other) : Vectors(other.parts_, other.penalty_) {}
  Vectors& operator=(const Vectors&) = delete;
  ~Vectors() = default;

  [[nodiscard]] Parts parts() const { return parts_; }

  /// These two take the whole of any vector.
  [[nodiscard]] bool is_finite(const ConstView& vector, const Target& target) const;
  [[nodiscard]] bool has_finite_squares(const ConstView& vector, const Target& target) const;

  [[nodiscard]] double norm_of(const ConstView& vector, const Target& target) const;
  void add_to(const View& sum, const ConstView& vector, const Target& target) const;

  [[nodiscard]] double penalty_of(const ConstView& parameters, const Target& target) const;
  void add_penalty(const ConstView& parameters, const View& gradient, const Target& target) const;

 private:
  enum class Pass : std::uint8_t { finite, finite_squares, norm, scaled_norm, add, penalty, penalty_slope };

  /// `term` takes a number on the CPU, and a graph's value on a device.
  template <class Term>
  double total(Pass pass, const ConstView& vector, const Target& target, const Term& term) const;
  template <class Term>
  void add(Pass pass, const View& sum, const ConstView& vector, const Target& target, const Term& term) const;

  std::vector<Range> parts_;
  Penalty penalty_;
  mutable std::map<std::pair<Pass, std::int64_t>, std::unique_ptr<const Executable>> plans_;
  mutable DeviceMemory result_;
};

}  // namespace neurtran
