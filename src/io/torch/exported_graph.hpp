#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "io/json.hpp"
#include "nn/script/scalar_type.hpp"

namespace neurtran::io::torch {

/// Writes a graph of a .pt2 file as TorchScript. The graph's names never enter the text: its variables are numbered.
class ExportedGraph {
 public:
  /// The graphs within it become functions in `functions`.
  ExportedGraph(Json graph, std::string& functions, int depth = 0);

  /// A new variable for an argument of the graph, or for a result of a node.
  std::string define(const Json& argument);

  /// The term for an argument of a node, or for a result of the graph.
  std::string term_for(const Json& argument);

  /// A statement for each node.
  std::string statements();

 private:
  std::string statement_for(const Json& node);
  static std::string higher_order(std::string_view name, const std::vector<std::string>& arguments,
                                  const std::string& targets, const std::string& label);
  std::string function_for(const Json& graph);
  [[nodiscard]] std::string variable(const Json& name) const;
  std::string term_of_kind(std::string_view kind, const Json& value);

  Json graph_;
  std::string& functions_;
  int depth_;
  std::map<std::string, std::string, std::less<>> variables_;
  std::size_t count_ = 0;
};

/// For the file's own number of an element type.
script::Type exported_type(const Json& number);

/// The one member of an object that stands for one of several kinds of things. Its key is the kind.
Json only_member(const Json& choice);

}  // namespace neurtran::io::torch
