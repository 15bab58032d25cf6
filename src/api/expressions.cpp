#include "neurtran/expressions.hpp"

#include <array>
#include <charconv>
#include <utility>

#include "base/error.hpp"

namespace neurtran {

Expression::Expression(const LayerNode& node) : node_(node) {
  if (node.stamp_ == 0) invalid("a node belongs to no graph");
  if (node.formula_.empty()) node_.formula_.append("#").append(std::to_string(node.place_));
}

Expression::Expression(double number) {
  std::array<char, 32> digits{};
  char* const end = std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr;
  node_.formula_.append("(").append(digits.data(), end).append(")");
}

LayerNode Expression::join(std::initializer_list<std::string_view> parts, std::initializer_list<Expression> operands) {
  constexpr std::size_t longest = 1 << 14;
  if (parts.size() != operands.size() + 1) invalid("an expression needs one part more than it has operands");
  LayerNode result;
  const std::string_view* part = parts.begin();
  std::string formula(*part);
  for (const Expression& operand : operands) {
    const LayerNode& node = operand.node_;
    formula.append(node.formula_).append(*++part);
    if (node.stamp_ == 0) continue;
    if (result.stamp_ != 0 && node.family_ != result.family_)
      invalid("the nodes of an expression belong to different graphs");
    if (node.place_ >= result.place_) result = node;
  }
  if (formula.size() > longest) unsupported("the expression is too long; add a part of it to the graph first");
  result.formula_ = std::move(formula);
  return result;
}

}  // namespace neurtran
