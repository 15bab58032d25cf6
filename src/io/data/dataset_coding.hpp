// What the stored numbers of a variable mean, by the CF conventions.
#pragma once

#include <memory>
#include <optional>

#include "io/data/dataset_conventions.hpp"

namespace neurtran::io {

/// Turns stored numbers into the values of a `Source`.
class Coding {
 public:
  /// `fill` stands for the values that are missing. Unless it `needs_reals`, plain integers come as int64.
  static std::unique_ptr<const Coding> of(const cf::Conventions& conventions, std::optional<double> fill,
                                          bool needs_reals);

  Coding() = default;
  Coding(const Coding&) = delete;
  Coding& operator=(const Coding&) = delete;
  virtual ~Coding() = default;

  [[nodiscard]] virtual DataType type() const = 0;

  /// Whether any stored number means that a value is missing.
  [[nodiscard]] virtual bool marks_gaps() const = 0;

  /// `stored` is dense, and holds reals of fewer than 32 bits as float32, and of more than 64 as float64. `to` may have
  /// any strides.
  virtual void decode(const void* stored, const View& to) const = 0;

  /// Makes every value missing.
  virtual void clear(const View& to) const = 0;
};

}  // namespace neurtran::io
