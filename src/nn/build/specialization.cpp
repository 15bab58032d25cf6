#include "nn/build/specialization.hpp"

#include <algorithm>
#include <utility>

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

ElementKind element_kind_for(std::optional<std::int64_t> element_type, std::string_view name) {
  const std::int64_t number = element_type.value_or(onnx_float64);
  for (const ElementKind kind : {ElementKind::reals, ElementKind::int32, ElementKind::int64, ElementKind::truths}) {
    if (number == static_cast<std::int64_t>(kind)) return kind;
  }
  if (number != onnx_float64)
    unsupported(name, " must stand for float32, float64, int32, int64 or bool, but is ONNX's element type ", number);
  return ElementKind::reals;
}

ElementKind element_kind_in(const ConstView& array) {
  return array.type() == DataType::uint8 ? ElementKind::truths
         : is_index(array.type())        ? ElementKind::int64
                                         : ElementKind::reals;
}

std::int64_t Specialization::length_in(std::span<const ConstView> arrays) const {
  for (std::size_t i = 0; longest_kept && i < arrays.size(); ++i) {
    const TensorSpec& input = inputs[i];
    const std::optional<Extents> sample =
        sample_in(arrays[i], input.extents.size(), input.sample_axis, input.is_shared);
    for (std::size_t axis = 0; sample && axis < sample->size(); ++axis) {
      if (input.by_length[axis]) return std::max<std::int64_t>(1, (*sample)[axis]);
    }
  }
  return 1;
}

bool Specialization::accepts(std::span<const ConstView> arrays) const {
  if (arrays.size() + (draws ? 1 : 0) != inputs.size()) return false;
  const std::int64_t length = length_in(arrays);
  std::optional<std::int64_t> samples;
  return std::ranges::equal(
      arrays, std::span(inputs).first(arrays.size()), [&](const ConstView& array, const TensorSpec& input) {
        if (input.given_rank && ((!array.has_samples_last() && array.extents().size() != input.given_rank) ||
                                 element_kind_in(array) != input.element_kind))
          return false;
        const bool has_scalars = input.is_scalar && array.extents().size() <= 1;
        if (checks_counts() && !input.is_shared) {
          const std::int64_t count =
              has_scalars ? array.size() : sample_count_in(array, input.extents.size(), input.sample_axis);
          if (has_several_batches && std::exchange(samples, count).value_or(count) != count) return false;
          if (sample_counts && !sample_counts->contains(count)) return false;
        }
        if (has_scalars) return true;
        return sample_in(array, input.extents.size(), input.sample_axis, input.is_shared) == input.extents_at(length) &&
               (!input.values || has_values(*Fetched(array), input.values->view()));
      });
}

void Specialization::require_real_output(std::size_t index) const {
  if (outputs[index].element_kind != ElementKind::reals || !is_real(outputs[index].type)) {
    unsupported("training and derivatives need float32 or float64, but this network gives ",
                outputs[index].element_kind == ElementKind::reals ? name_of(outputs[index].type) : "integers");
  }
}

std::vector<FieldPlace> field_places(std::span<const TensorSpec> specs) {
  std::vector<FieldPlace> places;
  for (const TensorSpec& spec : specs) places.push_back(spec.field_axes);
  return places;
}

std::int64_t sample_count_in(const ConstView& array, std::size_t rank, std::size_t sample_axis) {
  return array.extents().size() == rank + 1 ? array.extents()[array.has_samples_last() ? rank : sample_axis] : 1;
}

std::optional<Extents> sample_in(const ConstView& array, std::size_t rank, std::size_t sample_axis, bool is_shared) {
  Extents extents(array.extents().begin(), array.extents().end());
  if (extents.size() == rank && (is_shared || !array.has_samples_last())) return extents;
  if (is_shared || extents.size() != rank + 1) return std::nullopt;
  extents.erase(extents.begin() + static_cast<std::ptrdiff_t>(array.has_samples_last() ? rank : sample_axis));
  return extents;
}

}  // namespace neurtran
