#include "io/onnx/export_extents.hpp"

#include <algorithm>
#include <numeric>

#include "base/attributes.hpp"
#include "io/onnx/proto.hpp"

namespace neurtran::io::onnx {
namespace {

/// The axis that holds the samples, or the rank if none does.
std::size_t batch_axis_of(const Shape& shape) {
  return static_cast<std::size_t>(std::ranges::find_if_not(shape, &Extent::is_fixed) - shape.begin());
}

/// Computes with the number of samples, which it reads from an operand that has them.
class BatchSize {
 public:
  BatchSize(const std::string& x, const Shape& shape, Writer& writer) : x_(x), shape_(shape), writer_(writer) {}

  /// A vector of `size` integers: that number at `place`, and `other` elsewhere.
  [[nodiscard]] std::string at(std::size_t place, std::size_t size, const std::string& other) const {
    std::vector<std::int64_t> is_place(size);
    is_place[place] = 1;
    const std::size_t axis = batch_axis_of(shape_);
    std::string count = extent_of(x_, axis, writer_);
    if (shape_[axis].factor != 1) count = writer_.apply("Div", {count, writer_.integers({shape_[axis].factor})});
    return writer_.apply("Where",
                         {writer_.constant({is_place.data(), {std::ssize(is_place)}}, bool_type), count, other});
  }

  /// `array`, repeated for each sample along `axis`.
  [[nodiscard]] std::string repeated(const std::string& array, std::size_t axis, std::size_t rank) const {
    return writer_.apply("Expand", {array, at(axis, rank, writer_.integers({1}))});
  }

 private:
  const std::string& x_;
  const Shape& shape_;
  Writer& writer_;
};

/// An entry of -1 or 0 suits any batch already.
std::string freed_shape(const Operands& reshape, const BatchSize& batch, Writer& writer) {
  const std::string& given = reshape.names[1];
  const std::size_t axis = batch_axis_of(reshape.result);
  std::vector<std::int64_t> divisors(reshape.result.size(), 1);
  divisors[axis] = reshape.written_for;
  const std::string scaled = writer.apply("Mul", {writer.apply("Div", {given, writer.integers(divisors)}),
                                                  batch.at(axis, divisors.size(), writer.integers({1}))});
  return writer.apply("Where", {writer.apply("Greater", {given, writer.integers({0})}), scaled, given});
}

void free_sizes(const Operands& resize, const BatchSize& batch) {
  const auto rank = std::ssize(resize.result);
  std::vector<std::int64_t> axes(resize.result.size());
  std::iota(axes.begin(), axes.end(), 0);
  axes = read_integer_list(resize.layer.attributes, "axes").value_or(axes);
  for (std::size_t i = 0; i < axes.size(); ++i) {
    if (resize.result[static_cast<std::size_t>((axes[i] + rank) % rank)] == sample_count)
      resize.names[3] = batch.at(i, axes.size(), resize.names[3]);
  }
}

}  // namespace

std::string extent_of(const std::string& x, std::size_t axis, Writer& writer) {
  const auto start = static_cast<std::int64_t>(axis);
  return writer.apply("Shape", {x}, {{"start", start}, {"end", start + 1}});
}

void free_the_batch(const Operands& operands, Writer& writer) {
  const auto& [layer, names, shapes, result, written_for] = operands;
  const auto has_samples = [](const Shape& shape) { return !product(shape).is_fixed(); };
  const auto source = static_cast<std::size_t>(std::ranges::find_if(shapes, has_samples) - shapes.begin());
  if (source == shapes.size() || !has_samples(result)) return;
  const BatchSize batch(names[source], shapes[source], writer);
  const std::string& op = layer.op_type;
  if (written_for > 0) names[1] = freed_shape(operands, batch, writer);
  if (op == "Resize" && !names[3].empty() && product(shapes[3]) != 0) free_sizes(operands, batch);
  if (op == "MaxUnpool" && !names[2].empty()) names[2] = batch.at(0, result.size(), names[2]);
  // One constant serves all the samples of a concatenation, and one first state or length all the sequences.
  constexpr std::size_t lengths = 4;
  const bool recurs = is_one_of(op, {"RNN", "GRU", "LSTM"});
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (names[i].empty() || has_samples(shapes[i]) || product(shapes[i]) == 0) continue;
    const bool is_state = recurs && (i == lengths + 1 || (op == "LSTM" && i == lengths + 2));
    const std::size_t axis = batch_axis_of(shapes[source]);
    if (op == "Concat" || is_state) names[i] = batch.repeated(names[i], axis, shapes[source].size());
    if (recurs && i == lengths) names[i] = batch.repeated(names[i], 0, 1);
  }
}

std::shared_ptr<const Specialization> with_other_extents(const Architecture& architecture) {
  constexpr std::int64_t multiple_of_strides = 192;
  if (architecture.is_fixed) return nullptr;
  const Specialization& base = *architecture.base;
  std::vector<ConstView> arrays;
  for (std::size_t i = 0; i < base.inputs.size(); ++i) {
    Extents extents = architecture.declared[i];
    for (std::size_t axis = 0; axis < extents.size(); ++axis) {
      if (extents[axis] == free_extent) extents[axis] = base.results[i].shape[axis].factor + multiple_of_strides;
    }
    arrays.emplace_back(nullptr, base.inputs[i].type, span_of(extents));
  }
  try {
    const auto other = architecture.specialize(arrays);
    return other->has_samples == base.has_samples ? other : nullptr;
  } catch (const Error& error) {
    if (error.status() == Status::out_of_memory) throw;
    return nullptr;
  }
}

}  // namespace neurtran::io::onnx
