#pragma once

#include <cstdint>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include "io/onnx/proto.hpp"

namespace neurtran::io::onnx {

/// Replaces some nodes of a file by others.
class Rewriter {
 public:
  using Inputs = std::vector<std::string_view>;

  explicit Rewriter(File& file) : file_(file) {}

  /// Calls `rewrite(node)` for each node. That gives false to keep the node, or adds those that replace it.
  template <class Rewrite>
  void rewrite_all(const Rewrite& rewrite) {
    std::vector<Node> nodes;
    nodes.swap(file_.nodes);
    for (Node& node : nodes) {
      label_ = node.label();
      if (!in_context([&] { return rewrite(node); }, "node ", Quoted{label_})) file_.nodes.push_back(std::move(node));
    }
  }

  /// Adds a node of ONNX's own domain, and gives its result. `own` has the attributes that ONNX does not define.
  std::string_view apply(std::string_view op_type, Inputs inputs, Attributes attributes = {}, Attributes own = {});

  /// Gives the name `output` to a value.
  void finish(std::string_view value, std::string_view output);

  /// A name that no value has yet, which starts with that of the node in hand.
  std::string_view new_name(std::string_view what);

  /// An int64 constant, which has these extents.
  std::string_view integers(std::vector<std::int64_t> numbers, std::vector<std::int64_t> extents);
  std::string_view integer_list(const std::vector<std::int64_t>& numbers);

  /// A float32 constant. One that has a `role` is an initialiser with that in its name, and so may train.
  std::string_view reals(std::vector<double> numbers, std::vector<std::int64_t> extents, std::string_view role = {});

 private:
  File& file_;
  std::string_view label_;
  std::set<std::string_view> made_;
};

}  // namespace neurtran::io::onnx
