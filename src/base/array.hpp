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

 private:
  DataType type_;
  Extents extents_;
  Memory memory_;
};

/// Copies between arrays of the same extents, whatever their strides and element types.
void copy(const ConstView& from, const View& to);

/// The entries `rows` of the first axis.
ConstView rows_of(const ConstView& view, Range rows);
View rows_of(const View& view, Range rows);

/// `view` as a batch of samples of the extents `sample`; a lone sample gains a leading axis. Any other shape is
/// an error that calls the array `name`.
ConstView as_batch(const ConstView& view, const Extents& sample, std::string_view name);
View as_batch(const View& view, const Extents& sample, std::string_view name);

void require_real(const ConstView& view, std::string_view name);

/// Refuses other extents, and a null pointer.
void require_array(const ConstView& view, std::span<const std::int64_t> extents, std::string_view name);

/// Refuses two batches of different sizes.
void require_same_samples(const ConstView& a, std::string_view a_name, const ConstView& b, std::string_view b_name);

/// Refuses a dense output that shares memory with a dense input.
void require_apart(const ConstView& input, std::string_view input_name, const ConstView& output,
                   std::string_view output_name);

}  // namespace neurtran
