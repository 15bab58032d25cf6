#include "cpu/fourier.hpp"

#include <cmath>
#include <complex>
#include <memory>
#include <vector>

#include "runtime/cpu/lowerings.hpp"

namespace neurtran::cpu {
namespace {

/// What a plan keeps of one side of a transform.
struct FixedFourierSide {
  explicit FixedFourierSide(const ops::FourierSide& side)
      : count(side.count().fixed()), is_complex(side.is_complex), has_twins(side.has_twins) {
    for (const ops::Interval& place : side.places) places.push_back(place.fixed());
  }

  [[nodiscard]] FourierJob::Side with(void* const* operands) const {
    return {{operands[0], is_complex ? operands[1] : nullptr}, places, count, has_twins};
  }

  std::vector<Range> places;
  std::int64_t count;
  bool is_complex;
  bool has_twins;
};

}  // namespace

// `factor_fourier` has left only lengths that the kernel takes.
void lower(const ops::Fourier& op, const Node& node, Lowering& lowering) {
  const ops::FourierForm& form = op.form;
  const TensorType input = lowering.type_of(node.inputs[0]);
  const Extent outer = product(input.shape, 0, form.axis);
  const Extent inner = product(input.shape, form.axis + 1);
  const std::int64_t length = form.length.fixed();
  const bool is_halved = length % 2 == 0 && !(form.from.is_complex && form.to.is_complex);
  std::vector<double> parts;
  for (std::int64_t power = 0; power < length; ++power) {
    const std::complex<double> root = ops::root_of_unity(power, length, form.is_inverse);
    parts.insert(parts.end(), {root.real(), root.imag()});
  }
  const auto roots = std::make_shared<const Array>(Array::from({parts.data(), {2 * length}}, input.type));
  const FourierKernel kernel = fourier_kernel(input.type);
  const auto run = [=, from = FixedFourierSide(form.from), to = FixedFourierSide(form.to),
                    radices = ops::radices_of(is_halved ? length / 2 : length), is_inverse = form.is_inverse,
                    rearrange = rearrange_kernel(input.type), reads = node.inputs.size()](const Call& call) {
    kernel.run({from.with(call.operands), to.with(call.operands + reads), outer.at(call.symbols),
                inner.at(call.symbols), length, is_inverse, is_halved, radices, roots->data(), rearrange},
               call.share, call.scratch);
  };
  lowering.emit(
      {run, outer * length * inner, 2 + std::log2(static_cast<double>(length)), length * kernel.scratch_per_position},
      node.inputs, node.outputs);
}

}  // namespace neurtran::cpu
