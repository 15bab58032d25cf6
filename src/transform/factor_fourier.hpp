// A Fourier transform in terms of other operators, and of shorter transforms.
#pragma once

#include <cstdint>

#include "ops/fourier.hpp"

namespace neurtran {

/// The most entries of a matrix that stands for a transform.
inline constexpr std::int64_t largest_fourier_matrix = 1 << 21;

/// Whether the back ends run a transform as it is.
bool has_fourier_kernel(const ops::FourierForm& form, DataType type);

/// The transform as matrix products. Its extents may be free.
Complex fourier_by_product(const Complex& x, const ops::FourierForm& form);

/// The same results from products, and from transforms that have a kernel. It takes time in proportion to n log n.
Complex factor_fourier(const Complex& x, ops::FourierForm form);

/// The whole axis that the input of a transform stands for, with its zeros, and with its twins doubled.
Complex whole_input(const Complex& x, const ops::FourierForm& form);

/// The output of a transform, from all of its modes.
Complex kept_output(const Complex& y, const ops::FourierForm& form);

}  // namespace neurtran
