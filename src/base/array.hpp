#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "base/memory.hpp"
#include "base/range.hpp"
#include "base/shape.hpp"
#include "neurtran/view.hpp"

namespace neurtran {

/// A dense array that owns its elements.
class Array {
 public:
  Array(DataType type, std::span<const std::int64_t> extents);

  [[nodiscard]] View view() { return {memory_.data(), type_, span_of(extents_)}; }
  [[nodiscard]] ConstView view() const { return {memory_.data(), type_, span_of(extents_)}; }
  [[nodiscard]] const Extents& extents() const { return extents_; }
  [[nodiscard]] const void* data() const { return memory_.data(); }

  /// A dense copy of `view`, in the given type.
  static Array from(const ConstView& view, DataType type);

 private:
  DataType type_;
  Extents extents_;
  Memory memory_;
};

/// Copies between arrays of the same extents, whatever their strides and element types. Real numbers that an integer
/// type cannot hold saturate. Both lie in the host's memory.
void copy(const ConstView& from, const View& to);

/// The value of an array that must have one element. `name` serves the error.
double only_number(const ConstView& view, std::string_view name);

/// `view` with its axes of extent 1 repeated to `extents`. It has as many axes as those, or none.
ConstView broadcast(const ConstView& view, std::span<const std::int64_t> extents);

/// The same view of other memory.
ConstView moved_to(const void* data, const ConstView& view);

/// The bytes from the lowest element to the end of the highest, counted from `data`.
Range reach_of(const ConstView& view);

/// For a view that was derived from a writable one.
View writable(const ConstView& view);

/// Where the given element, counted in row-major order, lies.
inline std::int64_t offset_of(const ConstView& view, std::int64_t element) {
  if (view.is_dense()) return element;
  std::int64_t offset = 0;
  for (std::size_t axis = view.extents().size(); axis-- > 0; element /= view.extents()[axis])
    offset += element % view.extents()[axis] * view.strides()[axis];
  return offset;
}

/// Calls `visit(offset, step, done, count)` for each evenly spaced line of `elements`, of which `done` came before.
template <class Visitor>
void for_each_line(const ConstView& view, Range elements, const Visitor& visit) {
  const std::int64_t length = view.is_dense() ? view.size() : view.extents().back();
  const std::int64_t step = view.is_dense() ? 1 : view.strides().back();
  for (std::int64_t at = elements.begin; at < elements.end;) {
    const std::int64_t count = std::min(elements.end - at, length - at % length);
    visit(offset_of(view, at), step, at - elements.begin, count);
    at += count;
  }
}

/// The entries `rows` of the first axis.
ConstView rows_of(const ConstView& view, Range rows);
View rows_of(const View& view, Range rows);

/// `view` as a batch of samples of the extents `sample`, with their axis moved to the front from `sample_axis`, or
/// from the end if the view says so. A lone sample gains that axis. Any other shape is
/// an error that calls the array `name`.
ConstView as_batch(const ConstView& view, const Extents& sample, std::string_view name, std::size_t sample_axis = 0);

/// The same batch, as a caller with the samples last would give it.
ConstView with_samples_last(const ConstView& batch);

/// A batch of `count` samples, each of which is that row.
ConstView repeated_row(const ConstView& batch, std::int64_t row, std::int64_t count);

void require_real(const ConstView& view, std::string_view name);

/// Refuses other extents, and a null pointer.
void require_array(const ConstView& view, std::span<const std::int64_t> extents, std::string_view name);

/// Whether the stretches of memory from the first to the last element of each overlap.
bool may_overlap(const ConstView& a, const ConstView& b);

/// Refuses a dense output that shares memory with a dense input.
void require_apart(const ConstView& input, std::string_view input_name, const ConstView& output,
                   std::string_view output_name);

}  // namespace neurtran
