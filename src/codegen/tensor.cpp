#include <algorithm>
#include <utility>

#include "base/data_type.hpp"
#include "codegen/writer.hpp"

namespace neurtran::codegen {
namespace {

auto place(Extents& list, std::size_t axis) { return list.begin() + static_cast<std::ptrdiff_t>(axis); }

}  // namespace

bool Tensor::is_dense() const {
  const std::optional<Tensor> flat = viewed_as({size()});
  return flat && (size() <= 1 || flat->strides[0] == 1);
}

ConstView Tensor::view() const {
  const std::optional<Array>& values = storage->values;
  if (!values) fail(Status::internal_error, "the values of ", storage->name, " are not known");
  const DataType stored = values->view().type();
  return {advance(values->data(), offset.number(), size_of(stored)), stored, span_of(shape), span_of(strides)};
}

Tensor Tensor::at(const Index& index, std::size_t axis) const {
  Tensor part = slice(axis, index, 1);
  part.shape.erase(place(part.shape, axis));
  part.strides.erase(place(part.strides, axis));
  return part;
}

Tensor Tensor::at(std::span<const Index> indices) const {
  Tensor part = *this;
  for (const Index& index : indices) part = part.at(index);
  return part;
}

Tensor Tensor::slice(std::size_t axis, const Index& first, std::int64_t count) const {
  Tensor part = *this;
  part.offset = offset + first * strides[axis];
  part.shape[axis] = count;
  return part;
}

Tensor Tensor::moved(std::size_t from, std::size_t to) const {
  Tensor other = at(0, from);
  other.shape.insert(place(other.shape, to), shape[from]);
  other.strides.insert(place(other.strides, to), strides[from]);
  return other;
}

Tensor Tensor::repeated(std::size_t axis, std::int64_t count) const {
  Tensor more = *this;
  more.shape.insert(place(more.shape, axis), count);
  more.strides.insert(place(more.strides, axis), 0);
  return more;
}

// From the back, each new axis takes its part of a run of old ones that step as one.
std::optional<Tensor> Tensor::viewed_as(const Extents& extents) const {
  Tensor other{storage, offset, extents, Extents(extents.size(), 0)};
  std::size_t old = shape.size();
  std::int64_t left = 1;
  std::int64_t stride = 0;
  for (std::size_t axis = extents.size(); size() > 0 && axis-- > 0;) {
    while (left % extents[axis] != 0) {
      if (shape[--old] == 1) continue;
      if (left == 1) stride = strides[old];
      if (strides[old] != stride * left) return std::nullopt;
      left *= shape[old];
    }
    other.strides[axis] = stride;
    stride *= extents[axis];
    left /= extents[axis];
  }
  return other;
}

Tensor Tensor::dense(std::shared_ptr<Storage> storage, const Extents& shape) {
  Extents strides(shape.size(), 1);
  for (std::size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
  return {std::move(storage), 0, shape, strides};
}

Tensor Tensor::known(const ConstView& values) {
  const DataType type = held_type(values.type());
  return dense(std::make_shared<Storage>(Storage{type, {}, Array::from(values, type)}),
               {values.extents().begin(), values.extents().end()});
}

}  // namespace neurtran::codegen
