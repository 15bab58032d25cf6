#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include "nn/build/architecture.hpp"

namespace neurtran {

class Model;
struct Draw;

/// The arrays of one call, checked, and seen as batches with their samples first. It allocates only to fail.
class Batches {
 public:
  /// `length` is the value of that symbol.
  explicit Batches(const Specialization& specialization, std::int64_t length = 1) : shapes_(specialization) {
    counts_[index_of(Symbol::length)] = length;
  }

  /// The inputs come first.
  void add_input(const ConstView& array, const TensorSpec& spec, std::string_view name);
  void add_output(const ConstView& array, const TensorSpec& spec, std::string_view name);
  void add_unwanted_output(const TensorSpec& spec);

  /// An input that is left out. The counts must be known.
  void add_zeros(const TensorSpec& spec);

  /// Refuses several inputs at once for a model that works across its batch.
  void require_one_piece() const;

  /// After the inputs of a network on graphs: counts those, and checks the numbers of the nodes.
  void link(std::span<const TensorSpec> inputs);

  /// An input of which only the shape counts.
  void add_shape(const ConstView& array, const TensorSpec& spec, std::string_view name);

  [[nodiscard]] std::span<const ConstView> views() const { return {views_.data(), views_.size()}; }

  /// Whether any array had an axis for its samples.
  [[nodiscard]] bool has_sample_axis() const { return has_sample_axis_; }
  [[nodiscard]] std::int64_t samples() const { return counts_[index_of(Symbol::samples)]; }
  [[nodiscard]] std::int64_t length() const { return counts_[index_of(Symbol::length)]; }
  [[nodiscard]] const SymbolValues& counts() const { return counts_; }

  /// Makes later arrays agree with those of an earlier call, which `name` stands for.
  void expect(const SymbolValues& counts, std::string_view name);

 private:
  void add(const ConstView& array, const TensorSpec& spec, std::string_view name);
  void require_room() const;
  [[nodiscard]] Text mixing() const;
  void count(Symbol symbol, std::int64_t rows, std::string_view name);

  ShortList<ConstView, max_inputs_and_outputs> views_;
  ShortList<std::string_view, max_inputs_and_outputs> names_;
  SymbolValues counts_{1};
  std::array<std::string_view, symbol_count> counted_by_;  ///< Empty until a count is known.
  std::size_t inputs_ = 0;
  const Specialization& shapes_;
  bool has_sample_axis_ = false;
};

/// All the inputs of a network, in their order, and then the keys of any random numbers. Those follow from a `draw`, or
/// else are new if it `predicts`. They last until the thread's next call.
void add_inputs(Batches& batches, std::span<const ConstView> x, const Specialization& shapes, const Model& model,
                bool predicts = false, const Draw* draw = nullptr);

/// All its outputs, of which those that `y` leaves out are not wanted.
void add_outputs(Batches& batches, std::span<const View> y, const Specialization& shapes,
                 const Architecture& architecture);

/// The place of `name` among the `names` of a network's inputs or outputs, as `kind` says.
std::size_t place_of(std::string_view name, std::span<const std::string> names, std::string_view kind);

/// For each of `names`, the array that is meant for it, if there is one.
template <class AnyView>
ShortList<const AnyView*, max_inputs_and_outputs> in_order(std::span<const AnyView> arrays,
                                                           std::span<const std::string> names, std::string_view kind) {
  ShortList<const AnyView*, max_inputs_and_outputs> found(names.size(), nullptr);
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    if (arrays[i].name().empty() && i >= names.size())
      invalid("this network has ", names.size(), " ", kind, "s, but got arrays for ", arrays.size());
    const std::size_t place = arrays[i].name().empty() ? i : place_of(arrays[i].name(), names, kind);
    if (found[place] != nullptr) invalid("there are two arrays for the ", kind, " ", Quoted{names[place]});
    found[place] = &arrays[i];
  }
  return found;
}

}  // namespace neurtran
