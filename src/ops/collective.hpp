#pragma once

#include <functional>
#include <utility>
#include <vector>

#include "ops/primitive.hpp"

namespace neurtran::ops {

/// A part of an exchange among the ranks, which the calling thread runs between two kernels of a plan on the CPU.
class Collective final : public FusedOperator {
 public:
  /// It gets the addresses of the operands and then those of the results.
  using Body = std::function<void(void* const* operands, const SymbolValues& symbols)>;

  /// Two with the same name and operands must do the same. With `in_place`, the one result may lie in the memory of an
  /// operand of its size.
  Collective(Text its_name, std::vector<TensorType> results, Body body, bool in_place = false)
      : run(std::move(body)), is_in_place(in_place), name_(std::move(its_name)), results_(std::move(results)) {}

  [[nodiscard]] Text signature() const override { return name_; }
  [[nodiscard]] std::vector<TensorType> output_types(const Values& /*inputs*/) const override { return results_; }

  const Body run;
  const bool is_in_place;

 private:
  Text name_;
  std::vector<TensorType> results_;
};

}  // namespace neurtran::ops
