#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "base/array.hpp"
#include "base/shape.hpp"
#include "graph/graph.hpp"
#include "runtime/device.hpp"

namespace neurtran {

/// One call has at most so many arrays.
inline constexpr std::size_t max_arrays = 128;

/// An argument of a plan that is one input or output.
struct ArrayArgument {
  DataType type = DataType::float32;
  Extent bytes = 0;
};

/// Gives a plan's kernels the arrays of one call. They use an array in place if it is dense, has the graph's type and
/// lies where they run. Any other array gets a stand-in, which is copied from it or to it.
class Binding {
 public:
  /// The first `inputs` of `arrays` are read. `device` is null for the CPU. The stand-ins have room for `most`.
  Binding(std::span<const ArrayArgument> arguments, std::span<const ConstView> arrays, std::size_t inputs,
          Device* device, const SymbolValues& most);

  /// The room that a stand-in takes, and that all of them do.
  static std::int64_t room_for(const ArrayArgument& argument, const SymbolValues& most);
  [[nodiscard]] std::int64_t room_bytes() const { return room_bytes_; }

  /// Sets an address for each array, and fills the stand-ins of the inputs. With `rows`, the arrays are batches of
  /// which only those samples count. An array without samples then serves them all, unless none has any.
  void bind(std::optional<Range> rows, std::byte* room, void** addresses) const;

  /// Copies the stand-ins of the outputs to their arrays.
  void deliver(std::optional<Range> rows, std::byte* room) const;

 private:
  [[nodiscard]] bool is_shared(std::size_t i) const { return counts_samples_ && !arguments_[i].bytes.has_rows(); }
  void copy_part(std::size_t i, std::optional<Range> rows, std::byte* room) const;

  std::span<const ArrayArgument> arguments_;
  std::span<const ConstView> arrays_;
  std::size_t inputs_;
  Device* device_;
  SymbolValues one_row_;
  bool counts_samples_ = false;
  std::int64_t room_bytes_ = 0;
  ShortList<std::int64_t, max_arrays> offsets_;  ///< Of the stand-ins. It is -1 for an array that is used in place.
};

}  // namespace neurtran
