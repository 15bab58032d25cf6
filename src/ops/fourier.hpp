#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "ops/indexing.hpp"

namespace neurtran {

/// The two parts of an array of complex numbers. An empty `imag` is zero.
struct Complex {
  Value real;
  Value imag;
};

namespace ops {

inline constexpr std::int64_t max_fourier_length = 1 << 24;

/// The input or the output of a transform. It may hold only some positions of the whole axis, one after another.
struct FourierSide {
  [[nodiscard]] Size count() const;
  [[nodiscard]] std::int64_t parts() const { return is_complex ? 2 : 1; }
  [[nodiscard]] std::vector<std::int64_t> positions() const;

  /// These ascend. An input is zero at all other positions, and an output leaves them out.
  std::vector<Interval> places;

  /// Otherwise an input has no imaginary part, and an output leaves it out.
  bool is_complex = true;

  /// Each position but 0 and `length / 2` counts twice, since it also stands for its conjugate twin.
  bool has_twins = false;
};

/// `y[k]` is the sum over `j` of `x[j] * exp(-2 pi i j k / length)` along an axis, or with +2 for the inverse.
struct FourierForm {
  [[nodiscard]] bool is_fixed() const;

  std::size_t axis;
  Size length;
  bool is_inverse;
  FourierSide from;
  FourierSide to;
};

/// A discrete Fourier transform. Its operands and its results are the real part, and then perhaps the imaginary one.
class Fourier final : public Operator {
 public:
  explicit Fourier(FourierForm its_form) : form(std::move(its_form)) {}
  [[nodiscard]] Text signature() const override;
  [[nodiscard]] std::vector<TensorType> output_types(const Values& inputs) const override;
  [[nodiscard]] Values linearize_all(const Values& inputs, const Values& outputs,
                                     const Values& tangents) const override;
  [[nodiscard]] Values transpose_all(const Values& inputs, const std::vector<bool>& is_linear,
                                     const Values& cotangents) const override;

  const FourierForm form;
};

/// Either part of `x` may be empty, and that settles `form.from.is_complex`.
Complex fourier(const Complex& x, FourierForm form);

/// From one or two operands or results, and back.
inline Complex complex_of(const Values& parts) { return {parts[0], parts.size() > 1 ? parts[1] : Value()}; }
inline Values parts_of(const Complex& x) { return without_zeros({x.real, x.imag}); }

/// `exp(-2 pi i power / length)`, or its conjugate for the inverse. It is exact on the axes. `power` is not negative.
std::complex<double> root_of_unity(std::int64_t power, std::int64_t length, bool is_inverse);

/// The radices of the passes in which a kernel takes `length`. It is empty if there is a prime factor above 7.
std::vector<std::int64_t> radices_of(std::int64_t length);

/// The longest axis that a kernel takes. Two copies of a line then fit the memory of a device's group.
inline std::int64_t longest_fourier_kernel(DataType type) { return 8192 / size_of(type); }

}  // namespace ops
}  // namespace neurtran
