// What the stored numbers of a variable mean, by the CF conventions.
#pragma once

#include <memory>
#include <optional>

#include "io/hdf5/hdf5.hpp"

namespace neurtran::io {

/// Turns stored numbers into the values of a `Source`. Only making and destroying it need a `Session`.
class Coding {
 public:
  /// `fill` stands for the values that are missing.
  static std::unique_ptr<const Coding> of(const hdf5::Id& dataset, bool is_netcdf, std::optional<double> fill);

  Coding(const Coding&) = delete;
  Coding& operator=(const Coding&) = delete;
  virtual ~Coding() = default;

  /// The HDF5 type in which to read the numbers.
  [[nodiscard]] const hdf5::Id& memory_type() const { return memory_type_; }

  [[nodiscard]] virtual DataType type() const = 0;

  /// Whether any stored number means that a value is missing.
  [[nodiscard]] virtual bool marks_gaps() const = 0;

  /// `stored` is dense. `to` may have any strides.
  virtual void decode(const void* stored, const View& to) const = 0;

  /// Makes every value missing.
  virtual void clear(const View& to) const = 0;

 protected:
  explicit Coding(hdf5::Id memory_type) : memory_type_(std::move(memory_type)) {}

 private:
  hdf5::Id memory_type_;
};

}  // namespace neurtran::io
