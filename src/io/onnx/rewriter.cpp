#include "io/onnx/rewriter.hpp"

#include <iterator>
#include <string>
#include <utility>

#include "nn/build/architecture.hpp"

namespace neurtran::io::onnx {

std::string_view Rewriter::new_name(std::string_view what) {
  if (made_.size() > max_layers) unsupported("a model can have at most ", max_layers, " nodes and constants");
  std::string name = Text::of(label_, ".", what).str();
  while (made_.contains(name) || file_.constants.contains(name)) name += Text::of(" (", made_.size(), ")").str();
  return *made_.insert(file_.made_names.emplace_back(std::move(name))).first;
}

std::string_view Rewriter::apply(std::string_view op_type, Inputs inputs, Attributes attributes, Attributes own) {
  while (inputs.back().empty() && inputs.size() > 1) inputs.pop_back();
  const std::string_view result = new_name(op_type);
  file_.nodes.push_back({.op_type = op_type,
                         .inputs = std::move(inputs),
                         .outputs = {result},
                         .attributes = std::move(attributes),
                         .own_attributes = std::move(own)});
  return result;
}

void Rewriter::finish(std::string_view value, std::string_view output) {
  if (!output.empty()) file_.nodes.push_back({.op_type = "Identity", .inputs = {value}, .outputs = {output}});
}

std::string_view Rewriter::integers(std::vector<std::int64_t> numbers, std::vector<std::int64_t> extents) {
  const std::string_view name = new_name("integers");
  file_.constants[name] = {
      .name = name, .element_type = int64_type, .dims = std::move(extents), .integers = std::move(numbers)};
  return name;
}

std::string_view Rewriter::integer_list(const std::vector<std::int64_t>& numbers) {
  return integers(numbers, {std::ssize(numbers)});
}

std::string_view Rewriter::reals(std::vector<double> numbers, std::vector<std::int64_t> extents,
                                 std::string_view role) {
  const std::string_view name = new_name(role.empty() ? "reals" : role);
  file_.constants[name] = {.name = name,
                           .element_type = float32_type,
                           .dims = std::move(extents),
                           .reals = std::move(numbers),
                           .is_initializer = !role.empty()};
  return name;
}

}  // namespace neurtran::io::onnx
