// Discrete Fourier transforms along one axis, of any length. None of them divides by the length. The axis may have a
// free extent, and the others may hold the samples.
#pragma once

#include <cstddef>

#include "ops/fourier.hpp"

namespace neurtran {

/// The exponent is `-2 pi i j k / n`, and positive for the inverse.
Complex fourier_transform(const Complex& x, std::size_t axis, bool is_inverse);

/// The first `n / 2 + 1` modes. The others are their conjugates.
Complex real_fourier_transform(Value x, std::size_t axis);

/// From `length / 2 + 1` modes to `length` reals. It ignores the imaginary parts of mode 0 and of the Nyquist mode.
Value inverse_real_fourier_transform(const Complex& x, std::size_t axis, Size length);

}  // namespace neurtran
