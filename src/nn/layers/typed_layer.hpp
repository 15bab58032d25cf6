#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "base/array.hpp"
#include "base/attributes.hpp"
#include "graph/builder.hpp"

namespace neurtran {

class LayerContext;
struct LayerKind;
struct Slot;

/// An option of a layer, as the table describes it.
struct OptionRule {
  std::string_view name;
  bool in_onnx = false;
  bool is_required = false;
  std::optional<double> least = std::nullopt;
  std::optional<double> above = std::nullopt;
  std::optional<double> most = std::nullopt;
  std::optional<double> below = std::nullopt;
};

/// A layer shows it each of its options. It either reads them from attributes, or lists their rules.
class OptionVisitor {
 public:
  /// It then allocates only for a list of any length, or to fail.
  explicit OptionVisitor(const Attributes& attributes) : attributes_(&attributes) {}
  explicit OptionVisitor(std::vector<AttributeRule>& rules) : rules_(&rules) {}

  template <class T>
  void operator()(const OptionRule& rule, std::optional<T>& option) {
    read(rule, option);
    if (rule.is_required && attributes_ != nullptr) required(option, rule.name);
  }

  /// An option that is left out keeps its default.
  template <class T>
  void operator()(const OptionRule& rule, T& option) {
    std::optional<T> given;
    (*this)(rule, given);
    if (given) option = std::move(*given);
  }

  /// The values of `Choice` have the order of the `words`.
  template <class Choice>
  void operator()(const OptionRule& rule, Choice& option, std::initializer_list<std::string_view> words) {
    std::optional<std::string_view> given;
    (*this)(rule, given);
    if (given) option = static_cast<Choice>(place_among(words, *given, rule.name));
  }

 private:
  void read(const OptionRule& rule, std::optional<std::int64_t>& option);
  void read(const OptionRule& rule, std::optional<double>& option);
  void read(const OptionRule& rule, std::optional<bool>& option);
  void read(const OptionRule& rule, std::optional<std::string_view>& option);
  void read(const OptionRule& rule, std::optional<IntegerList>& option);
  void read(const OptionRule& rule, std::optional<std::vector<std::int64_t>>& option);
  void read(const OptionRule& rule, std::optional<std::vector<double>>& option);

  /// If it only lists the rules, this adds one and gives false.
  bool is_reading(const OptionRule& rule, AttributeRule::Kind kind);
  static std::size_t place_among(std::initializer_list<std::string_view> words, std::string_view word,
                                 std::string_view name);

  const Attributes* attributes_ = nullptr;
  std::vector<AttributeRule>* rules_ = nullptr;
};

/// Where an operand of a layer comes from.
struct Origin {
  const Slot* slot;    ///< Null for the further inputs of a variadic layer.
  std::int64_t layer;  ///< It is -1 if the layer itself holds the operand, or if that is left out.
  std::optional<Array> stated = std::nullopt;  ///< The operand, if an attribute gives it.
};

/// A layer whose attributes have been parsed. table.hpp has a struct for each kind, with its options as members. Texts
/// point into the attributes.
struct TypedLayer {
  TypedLayer() = default;
  TypedLayer(const TypedLayer&) = delete;
  TypedLayer& operator=(const TypedLayer&) = delete;
  virtual ~TypedLayer() = default;

  /// Shows `each` the options of all layers, and those of its kind.
  void describe_shared(OptionVisitor& each);
  virtual void describe(OptionVisitor& /*each*/) {}

  /// Adds the layer to a graph, and gives its first result.
  virtual Value build(LayerContext& context) const;

  /// Null if it is of another kind.
  template <class Kind>
  [[nodiscard]] const Kind* as() const {
    return dynamic_cast<const Kind*>(this);
  }

  // Its place in the network.
  const LayerKind* kind = nullptr;
  std::vector<std::int64_t> sources;  ///< The layers whose results it takes; -1 stands for an operand that is left out.
  std::vector<Origin> origins;        ///< One for each operand.
  std::size_t holder = 0;             ///< The layer whose arrays it uses: itself, or that of `weights_of`.

  // The options that the table's groups put here.
  std::optional<std::string_view> name;
  std::optional<std::vector<std::int64_t>> inputs;
  std::optional<std::string_view> layout;
  bool frozen = false;
  std::optional<std::int64_t> weights_of;
  std::optional<std::vector<double>> activity_penalty;
  bool activity_summed = false;
  bool penalized_when_frozen = false;
  std::optional<std::string_view> unsupported_penalty;
  std::optional<std::string_view> unsupported_in_training;
  std::optional<std::string_view> init;
  std::optional<std::string_view> bias_init;
  std::optional<bool> use_bias;
  std::optional<std::string_view> activation;
  std::optional<double> activation_alpha;
  std::optional<double> activation_beta;
};

/// Sets the options of `layer`.
void parse(const Attributes& attributes, TypedLayer& layer);

}  // namespace neurtran
