// The operators that only a training step has.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "ops/primitive.hpp"

namespace neurtran::ops {

/// For each of the int64 keys of its operand, `count` random numbers. With a `chance` they are 1 with that chance, and
/// else 0. Without one they are uniform between 0 and 1, and never either. Each depends only on its key, on `stream`
/// and on its place. `places` are those of the numbers, in runs; by default they count from 0.
class Noise final : public Primitive {
 public:
  Noise(DataType of_type, std::int64_t numbers, std::optional<double> probability, std::int64_t number,
        std::vector<Range> runs = {})
      : type(of_type),
        count(numbers),
        chance(probability),
        stream(number),
        places(runs.empty() ? std::vector{Range{0, numbers}} : std::move(runs)) {}
  [[nodiscard]] Text signature() const override;
  [[nodiscard]] std::vector<TensorType> output_types(const Values& inputs) const override;

  /// A number is 1 if its 32 random bits lie below this.
  [[nodiscard]] std::uint32_t bound() const;

  const DataType type;
  const std::int64_t count;
  const std::optional<double> chance;
  const std::int64_t stream;
  const std::vector<Range> places;  ///< Only the CPU takes any but the default.
};

/// Hands an array to whoever runs the plan, between two kernels, and gets one of the same shape back.
class HostCall final : public Primitive {
 public:
  enum Task : std::uint8_t {
    sum_over_ranks,  ///< It is its own transpose, since the loss is a sum over the ranks too.
    differentiate,   ///< From the outputs of a network to the gradient of the host's own loss.
  };

  explicit HostCall(Task wanted) : task(wanted) {}
  [[nodiscard]] Text signature() const override;
  [[nodiscard]] std::vector<TensorType> output_types(const Values& inputs) const override;
  [[nodiscard]] Value transpose(const Values& inputs, std::size_t which, Value cotangent) const override;

  const Task task;
};

inline Value sum_over_ranks(Value x) { return make_node<HostCall>({x}, HostCall::sum_over_ranks); }

}  // namespace neurtran::ops
