#include "control/linear_body.hpp"

#include <cstddef>
#include <utility>

#include "ops/shaping.hpp"
#include "transform/differentiate.hpp"

namespace neurtran {

LinearBody::LinearBody(const Graph& body, const Values& given, std::size_t first_carry, std::size_t carries)
    : arguments(builder.inputs_like(body)), results(builder.include(body, arguments)), seeds(arguments.size()) {
  const auto seed = [&](std::size_t i) { seeds[i] = builder.input(arguments[i].tensor_type()); };
  for (std::size_t i = 0; i < given.size(); ++i) {
    if (given[i]) seed(i);
  }
  // A carry that starts with no tangent may gain one in a later step, and pass it on to another.
  for (bool has_grown = true; std::exchange(has_grown, false);) {
    tangents = tangents_of(results, arguments, seeds);
    for (std::size_t carry = 0; carry < carries; ++carry) {
      if (!tangents[carry] && seeds[first_carry + carry]) tangents[carry] = ops::zeros_like(results[carry]);
      if (!tangents[carry] || seeds[first_carry + carry]) continue;
      seed(first_carry + carry);
      has_grown = true;
    }
  }
}

}  // namespace neurtran
