// What a plug-in may supply besides its driver. Only inline code lies behind this header.
#pragma once

#include <cstdint>

#include "base/window.hpp"
#include "neurtran/view.hpp"

namespace neurtran {

/// A maker's libraries for products and convolutions, which are loaded by the first call that needs them.
///
/// A call needs the device locked, and may be recorded once it has run. It overwrites `c`. The same arguments,
/// with addresses of the same alignment, give the same bits. It returns false, with nothing done, if the library is
/// missing or cannot do that work so.
class Vendor {
 public:
  struct Arrays {
    DataType type;
    bool allows_tf32;
    const void* a;
    const void* b;
    void* c;
    bool has_bfloat16_factors = false;  ///< Only matrices can, whose `c` is float32.
  };

  /// Dense matrices in row-major order: (rows, terms) times (terms, columns), unless they are stored transposed.
  struct Matrices {
    std::int64_t batches;
    std::int64_t rows;
    std::int64_t columns;
    std::int64_t terms;
    bool is_a_transposed = false;
    bool is_b_transposed = false;
  };

  /// As `ops::Convolution`, with no edges or groups, and with weights that are (outputs, taps, inputs).
  struct Convolution {
    enum class Result : std::uint8_t { output, input, weights };

    Result result;
    std::int64_t images;
    Placement placement;
    std::int64_t inputs;
    std::int64_t outputs;
  };

  Vendor() = default;
  Vendor(const Vendor&) = delete;
  Vendor& operator=(const Vendor&) = delete;
  virtual ~Vendor() = default;

  virtual bool multiply(const Matrices& matrices, const Arrays& arrays) = 0;
  virtual bool convolve(const Convolution& convolution, const Arrays& arrays) = 0;
};

}  // namespace neurtran
