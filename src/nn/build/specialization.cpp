#include "nn/build/specialization.hpp"

#include <algorithm>

#include "base/data_type.hpp"
#include "runtime/device.hpp"

namespace neurtran {
namespace {

double element_of(const ConstView& view, std::int64_t index) {
  return with_type(view.type(), [&]<class T>(T) {
    return static_cast<double>(static_cast<const T*>(view.data())[offset_of(view, index)]);
  });
}

bool has_values(const ConstView& given, const ConstView& wanted) {
  if (given.size() != wanted.size() || given.data() == nullptr) return false;
  for (std::int64_t i = 0; i < given.size(); ++i) {
    if (element_of(given, i) != element_of(wanted, i)) return false;
  }
  return true;
}

}  // namespace

bool Specialization::accepts(std::span<const ConstView> arrays) const {
  return std::ranges::equal(arrays, inputs, [](const ConstView& array, const TensorSpec& input) {
    if (input.is_scalar && array.extents().size() <= 1) return true;
    return sample_in(array, input.extents.size(), input.sample_axis, input.is_shared) == input.extents &&
           (!input.values || has_values(*Fetched(array), input.values->view()));
  });
}

void Specialization::require_real_output(std::size_t index) const {
  if (outputs[index].element_kind != ElementKind::reals || !is_real(outputs[index].type)) {
    unsupported("training and derivatives need float32 or float64, but this network gives ",
                outputs[index].element_kind == ElementKind::reals ? name_of(outputs[index].type) : "integers");
  }
}

std::optional<Extents> sample_in(const ConstView& array, std::size_t rank, std::size_t sample_axis, bool is_shared) {
  Extents extents(array.extents().begin(), array.extents().end());
  if (extents.size() == rank && (is_shared || !array.has_samples_last())) return extents;
  if (is_shared || extents.size() != rank + 1) return std::nullopt;
  extents.erase(extents.begin() + static_cast<std::ptrdiff_t>(array.has_samples_last() ? rank : sample_axis));
  return extents;
}

}  // namespace neurtran
