#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

#include "neurtran/export.h"

namespace neurtran {

/// Identifies the kind of a failure. The C ABI's `neurtran_status` and Fortran's `stat` carry the same numbers.
enum class Status : std::int32_t {
  ok = 0,
  invalid_argument = 1,  ///< The request makes no sense: a wrong shape, an impossible window.
  unsupported = 2,       ///< The request makes sense, but neurtran cannot do it.
  file_error = 3,        ///< A file is missing, foreign, damaged or cannot be written.
  out_of_memory = 4,
  stale_handle = 5,  ///< The network was never built, or has been destroyed.
  not_finite = 6,    ///< Training met a NaN or an infinity.
  internal_error = 7,
  device_error = 8,  ///< There is no such device or no driver for it, or it has failed.
};

/// The C++ API throws this exception, besides `std::bad_alloc`.
class NEURTRAN_API Error : public std::runtime_error {
 public:
  /// Makes an error with the texts for `what()` and `what_in_fortran()`.
  Error(Status status, const std::string& message, const std::string& fortran_message)
      : std::runtime_error(message), fortran_(fortran_message), status_(status) {}

  /// Returns the kind of the failure.
  [[nodiscard]] Status status() const noexcept { return status_; }

  /// Returns the message with shapes in Fortran's order, and axes and positions counted from 1.
  [[nodiscard]] const char* what_in_fortran() const noexcept { return fortran_.what(); }

 private:
  std::runtime_error fortran_;  // Unlike a string, it copies without throwing.
  Status status_;
};

}  // namespace neurtran
