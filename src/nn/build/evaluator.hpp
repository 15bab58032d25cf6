#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <vector>

#include "base/array.hpp"
#include "base/element_program.hpp"
#include "graph/builder.hpp"

namespace neurtran {

/// Of a value that is computed while a graph is built.
inline constexpr std::int64_t max_known_elements = 1 << 24;

/// Computes, while a graph is built, the values that decide its shapes, by running the nodes that lead to them.
///
/// The number of samples is a hidden input. A value that depends on it is computed for several numbers, from 1 to
/// about a billion, and must come out the same for all of them, or in proportion to them. That holds for the numbers in
/// between only if no step on the way hides a bend, as `samples == 32` would.
class Evaluator {
 public:
  explicit Evaluator(Builder& builder);

  /// The number of samples, as a float64 scalar.
  [[nodiscard]] Value samples() const { return samples_; }

  /// Lets shapes depend on an input of the graph. `array` has its values, or is null if they are not known yet.
  void offer(Value input, const ConstView* array) { offered_[input.id()] = array; }

  [[nodiscard]] bool has_read(Value input) const { return read_.contains(input.id()); }
  [[nodiscard]] bool lacked_values() const { return lacked_values_; }

  /// The elements of `value`, in row-major order.
  std::vector<double> numbers(Value value);

  /// The same, as whole numbers, each of which may be a multiple of the number of samples.
  std::vector<Extent> extents(Value value);

  [[nodiscard]] bool counts_samples(Value value) const;

  /// `value`, which depends on no input and no weight, as a literal if it only seems to depend on the samples.
  Value without_samples(Value value);

  /// A plan cannot compute with the number of samples, since it takes them a few at a time.
  void require_no_sample_count(const Values& outputs) const;

 private:
  /// The elements of `value` for each number of samples that is tried, or once if they do not depend on it.
  std::vector<std::vector<double>> trials(Value value);

  /// Whether an element of `value` that is linear in the numbers that were tried is so in all numbers.
  bool is_conclusive(Value value);
  bool hides_bend(Value value, Function function);

  Array argument_for(Value input);

  Value samples_;
  std::map<ValueId, const ConstView*> offered_;
  std::set<ValueId> read_;
  std::set<ValueId> conclusive_;
  bool lacked_values_ = false;
};

/// `values` as a constant of the graph, of the given real type.
Value constant_array(Builder& builder, const ConstView& values, DataType type);

/// The nearest int64. It fails for a number that is not whole.
std::int64_t whole_number(double number);

}  // namespace neurtran
