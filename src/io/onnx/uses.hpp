#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <string_view>
#include <vector>

#include "io/onnx/proto.hpp"

namespace neurtran::io::onnx {

/// One input of a node.
struct Use {
  const Node* node;
  std::size_t input;
};

bool is_setting_or_statistic(const Use& use);

/// Where the nodes of a file use its initialisers. Every node must have a kind of layer.
class Uses {
 public:
  explicit Uses(const File& file);

  /// For each initialiser of real numbers that a gradient can reach, the uses through which it does.
  [[nodiscard]] const std::map<std::string_view, std::vector<Use>>& differentiable() const { return differentiable_; }

  /// A use of the array as a layer's weight or bias, perhaps behind transposes, reshapes and slices. Null if none.
  [[nodiscard]] const Use* as_weight(std::string_view name) const;

  /// The name of the bias that is added to the result of this product. Empty if none.
  [[nodiscard]] std::string_view bias_of(const Node& product) const;

  /// Whether the node applies the scale or the bias of a group normalisation.
  [[nodiscard]] bool follows_groups(const Node& node) const;

 private:
  void follow_products(const Node& node);
  [[nodiscard]] bool is_steady(std::string_view name) const;
  [[nodiscard]] bool is_weight(const Use& use) const;

  const File& file_;
  std::map<std::string_view, std::vector<Use>> differentiable_;
  std::map<std::string_view, Use> as_weight_;
  std::map<std::string_view, std::string_view> biases_;  ///< By the result that they are added to.
  std::set<std::string_view> steady_;                    ///< The results that depend on no input.
  std::set<std::string_view> bare_products_;             ///< Products with weights, which have no bias yet.
  std::set<std::string_view> instances_;                 ///< The results of instance normalisations.
  std::set<std::string_view> groups_;                    ///< Those, reshaped and perhaps scaled.
};

/// `name` without the digits and underscores with which an exporter numbers its values: "mul" for "mul_12".
std::string_view unnumbered(std::string_view name);

}  // namespace neurtran::io::onnx
