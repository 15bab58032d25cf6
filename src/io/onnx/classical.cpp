#include "io/onnx/classical.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>
#include <optional>
#include <string>

#include "base/attributes.hpp"
#include "io/files.hpp"
#include "io/onnx/rewriter.hpp"

namespace neurtran::io::onnx {
namespace {

/// Each member that the table names gives the first result of its operator.
class ClassicalNode {
 public:
  ClassicalNode(Rewriter& rewriter, const Node& node) : out_(rewriter), node_(node), attributes_(node.attributes) {}

  std::string_view scaler() {
    std::string_view y = as_reals(input(0));
    if (const auto offset = real_list("offset")) y = out_.apply("Sub", {y, *offset});
    const auto scale = real_list("scale");
    return scale ? out_.apply("Mul", {y, *scale}) : y;
  }

  std::string_view normalizer() {
    const std::string_view x = as_reals(input(0));
    const std::string_view norm = read_text(attributes_, "norm").value_or("MAX");
    if (norm == "L1" || norm == "L2")
      return out_.apply("LpNormalization", {x}, {{"p", std::int64_t{norm == "L1" ? 1 : 2}}});
    if (norm != "MAX") unsupported("norm must be MAX, L1 or L2, but is ", Quoted{norm});
    const std::string_view largest = out_.apply("ReduceMax", {x, out_.integer_list({-1})});
    const std::string_view is_zero = out_.apply("Equal", {largest, out_.reals({0}, {})});
    return out_.apply("Div", {x, out_.apply("Where", {is_zero, out_.reals({1}, {}), largest})});
  }

  std::string_view binarizer() {
    const std::string_view threshold = out_.reals({read_real(attributes_, "threshold").value_or(0)}, {});
    return out_.apply("CastLike", {out_.apply("Greater", {input(0), threshold}), input(0)});
  }

  std::string_view imputer() {
    const auto replaced = [&](std::string_view is_missing, std::string_view values) {
      return out_.apply("Where", {is_missing, values, input(0)});
    };
    if (const auto values = real_list("imputed_value_floats")) {
      // A NaN is no value that the readers of attributes take.
      const auto found = attributes_.find("replaced_value_float");
      const double* const stated = found == attributes_.end() ? nullptr : std::get_if<double>(&found->second);
      const double mark = stated != nullptr ? *stated : read_real(attributes_, "replaced_value_float").value_or(0);
      return replaced(
          std::isnan(mark) ? out_.apply("IsNaN", {input(0)}) : out_.apply("Equal", {input(0), out_.reals({mark}, {})}),
          *values);
    }
    const std::int64_t mark = read_integer(attributes_, "replaced_value_int64").value_or(0);
    return replaced(out_.apply("Equal", {input(0), out_.integers({mark}, {})}),
                    out_.integer_list(integers_of("imputed_value_int64s")));
  }

  std::string_view linear_regressor() {
    return transformed(linear_scores(read_integer(attributes_, "targets").value_or(1)));
  }

  std::string_view linear_classifier() {
    if (attributes_.contains("classlabels_strings"))
      unsupported("its classes are texts, which no array holds; fit the model to their numbers");
    const std::vector<std::int64_t> classes = integers_of("classlabels_ints");
    if (read_real_list(attributes_, "intercepts").value_or(std::vector<double>()).size() != classes.size())
      unsupported("runtimes disagree on its scores, since it does not have an intercept for each class");
    const std::string_view scores = linear_scores(std::ssize(classes));
    if (node_.outputs.size() > 1) out_.finish(transformed(scores), node_.outputs[1]);
    const std::string_view best =
        out_.apply("ArgMax", {scores}, {{"axis", std::int64_t{1}}, {"keepdims", std::int64_t{0}}});
    return out_.apply("Gather", {out_.integer_list(classes), best});
  }

  std::string_view array_feature_extractor() {
    const std::string_view places = out_.apply("Reshape", {input(1), out_.integer_list({-1})});
    return as_rows(out_.apply("Gather", {input(0), places}, {{"axis", std::int64_t{-1}}}));
  }

  // Each input is cut to its stated width, or filled up with zeros.
  std::string_view feature_vectorizer() {
    const std::vector<std::int64_t> widths = integers_of("inputdimensions");
    if (widths.size() != node_.inputs.size() || std::ranges::min(widths) < 0)
      bad_file("inputdimensions needs a width for each of its ", node_.inputs.size(), " inputs");
    Rewriter::Inputs parts;
    for (const std::int64_t width : widths) {
      const std::string_view rows = out_.apply("Flatten", {as_rows(as_reals(input(parts.size())))});
      const std::string_view filled = out_.apply("Pad", {rows, out_.integer_list({0, 0, 0, width})});
      parts.push_back(
          out_.apply("Slice", {filled, out_.integer_list({0}), out_.integer_list({width}), out_.integer_list({1})}));
    }
    return out_.apply("Concat", parts, {{"axis", std::int64_t{1}}});
  }

  // The probabilities stay a matrix, with a column for each class.
  std::string_view zip_map() { return out_.apply("Identity", {input(0)}); }

 private:
  [[nodiscard]] std::string_view input(std::size_t place) const {
    if (place >= node_.inputs.size() || node_.inputs[place].empty()) bad_file("it lacks its input number ", place + 1);
    return node_.inputs[place];
  }

  [[nodiscard]] std::vector<std::int64_t> integers_of(std::string_view name) const {
    std::vector<std::int64_t> numbers = required(read_integer_list(attributes_, name), name);
    if (numbers.empty()) bad_file(name, " is empty");
    return numbers;
  }

  /// A constant with the numbers of an attribute, if it has any.
  std::optional<std::string_view> real_list(std::string_view name, std::string_view role = {}) {
    const std::vector<double> numbers = read_real_list(attributes_, name).value_or(std::vector<double>());
    return numbers.empty() ? std::nullopt : std::optional(out_.reals(numbers, {std::ssize(numbers)}, role));
  }

  /// In the network's own type, with no rounding to float32 on the way.
  std::string_view as_reals(std::string_view x) { return out_.apply("Cast", {x}, {}, {{"to", float32_type}}); }

  /// A vector becomes one row.
  std::string_view as_rows(std::string_view x) { return out_.apply("Expand", {x, out_.integer_list({1, 1})}); }

  std::string_view linear_scores(std::int64_t count) {
    const std::vector<double> weights = required(read_real_list(attributes_, "coefficients"), "coefficients");
    if (count < 1 || std::ssize(weights) % count != 0)
      bad_file("its ", weights.size(), " coefficients do not form ", count, " rows");
    return out_.apply(
        "Gemm",
        {as_rows(as_reals(input(0))), out_.reals(weights, {count, std::ssize(weights) / count}, "coefficients"),
         real_list("intercepts", "intercepts").value_or("")},
        {{"transB", std::int64_t{1}}});
  }

  std::string_view transformed(std::string_view scores) {
    const std::string_view transform = read_text(attributes_, "post_transform").value_or("NONE");
    if (transform == "SOFTMAX") return out_.apply("Softmax", {scores}, {{"axis", std::int64_t{1}}});
    if (transform == "LOGISTIC") return out_.apply("Sigmoid", {scores});
    if (transform != "NONE")
      unsupported("post_transform must be NONE, SOFTMAX or LOGISTIC, but is ", Quoted{transform});
    return scores;
  }

  Rewriter& out_;
  const Node& node_;
  const Attributes& attributes_;
};

struct ClassicalOperator {
  std::string_view name;
  std::string_view (ClassicalNode::*spell_out)();
  std::array<std::string_view, 6> attributes;
};

constexpr auto classical_operators = std::to_array<ClassicalOperator>({
    {"ArrayFeatureExtractor", &ClassicalNode::array_feature_extractor, {}},
    {"Binarizer", &ClassicalNode::binarizer, {"threshold"}},
    {"FeatureVectorizer", &ClassicalNode::feature_vectorizer, {"inputdimensions"}},
    {"Imputer",
     &ClassicalNode::imputer,
     {"imputed_value_floats", "imputed_value_int64s", "replaced_value_float", "replaced_value_int64"}},
    {"LinearClassifier",
     &ClassicalNode::linear_classifier,
     {"classlabels_ints", "classlabels_strings", "coefficients", "intercepts", "multi_class", "post_transform"}},
    {"LinearRegressor", &ClassicalNode::linear_regressor, {"coefficients", "intercepts", "post_transform", "targets"}},
    {"Normalizer", &ClassicalNode::normalizer, {"norm"}},
    {"Scaler", &ClassicalNode::scaler, {"offset", "scale"}},
    {"ZipMap", &ClassicalNode::zip_map, {"classlabels_int64s", "classlabels_strings"}},
});

}  // namespace

void spell_out_classical(File& file) {
  Rewriter rewriter(file);
  rewriter.rewrite_all([&](const Node& node) {
    const auto* const found = std::ranges::find(classical_operators, node.op_type, &ClassicalOperator::name);
    if (node.domain != classical_domain || found == classical_operators.end()) return false;
    for (const auto& entry : node.attributes) {
      if (std::ranges::count(found->attributes, entry.first) == 0) refuse_attribute(entry.first, node.op_type);
    }
    rewriter.finish((ClassicalNode(rewriter, node).*found->spell_out)(), node.outputs[0]);
    return true;
  });
}

}  // namespace neurtran::io::onnx
