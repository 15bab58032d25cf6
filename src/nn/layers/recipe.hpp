// A layer or an activation that ONNX lacks is written once, as a recipe of ONNX's nodes. Following it builds the graph,
// or writes the nodes into a file.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "neurtran/description.hpp"

namespace neurtran {

struct Term;
using Terms = std::vector<Term>;

/// Where the nodes of a recipe go. Both give the number of their result.
struct Nodes {
  std::function<std::size_t(const Layer&, const Terms&)> add;
  std::function<std::size_t(const Attribute&)> constant;
};

/// A value in a recipe, or an operand that is left out.
struct Term {
  explicit operator bool() const { return nodes != nullptr; }

  // Constants in the same recipe.
  [[nodiscard]] Term number(double value) const { return {nodes, nodes->constant(value)}; }
  [[nodiscard]] Term integers(std::vector<std::int64_t> list) const {
    return {nodes, nodes->constant(std::move(list))};
  }
  [[nodiscard]] Term scales(std::vector<double> list) const { return {nodes, nodes->constant(std::move(list))}; }

  const Nodes* nodes = nullptr;
  std::size_t index = 0;
};

/// From a layer's operands to its result.
using Recipe = std::function<Term(const Terms&)>;

inline Term node(const char* op_type, const Terms& operands, Attributes attributes = {}) {
  return {operands[0].nodes, operands[0].nodes->add({op_type, std::move(attributes)}, operands)};
}

/// Follows `recipe` on values of any sort. `add(layer, operands)` and `constant(attribute)` make new ones, and
/// `Handle{}` is an operand that is left out, as are those of `values` that `is_given` denies.
template <class Handle>
Handle follow(const Recipe& recipe, std::vector<Handle> values, const auto& is_given, const auto& add,
              const auto& constant) {
  const auto keep = [&](Handle value) {
    values.push_back(std::move(value));
    return values.size() - 1;
  };
  const Nodes nodes{[&](const Layer& layer, const Terms& terms) {
                      std::vector<Handle> operands;
                      for (const Term& term : terms) operands.push_back(term ? values[term.index] : Handle{});
                      return keep(add(layer, std::move(operands)));
                    },
                    [&](const Attribute& value) { return keep(constant(value)); }};
  Terms operands;
  for (const Handle& value : values) operands.push_back(is_given(value) ? Term{&nodes, operands.size()} : Term{});
  const Term result = recipe(operands);
  return values[result.index];
}

}  // namespace neurtran
