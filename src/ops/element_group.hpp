#pragma once

#include <utility>
#include <vector>

#include "base/element_group.hpp"
#include "ops/primitive.hpp"

namespace neurtran::ops {

class GroupedElementwise final : public FusedOperator {
 public:
  GroupedElementwise(ElementGroup loop, std::vector<TensorType> outputs)
      : group(std::move(loop)), results(std::move(outputs)) {}
  [[nodiscard]] Text signature() const override;
  [[nodiscard]] Text description() const override;
  [[nodiscard]] std::vector<TensorType> output_types(const Values& /*inputs*/) const override { return results; }

  const ElementGroup group;
  const std::vector<TensorType> results;
};

}  // namespace neurtran::ops
