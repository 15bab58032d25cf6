#include "io/onnx_import.hpp"

#include <algorithm>
#include <deque>
#include <limits>
#include <map>
#include <set>
#include <utility>

#include "base/data_type.hpp"
#include "base/messages.hpp"
#include "io/files.hpp"
#include "io/onnx_proto.hpp"
#include "io/onnx_quantization.hpp"
#include "nn/layer_kind.hpp"
#include "nn/pooling_attributes.hpp"

namespace neurtran::io {
namespace {

constexpr std::int64_t oldest_opset = 7;  // Before it, broadcasting followed other rules.

void refuse_unsupported(const onnx::File& file) {
  std::map<std::string, std::vector<std::string_view>> nodes_of;
  for (const onnx::Node& node : file.nodes) {
    const LayerKind* kind = find_layer_kind(node.op_type);
    if (node.is_standard() &&
        (node.op_type == "Constant" || (kind != nullptr && kind->in_onnx && kind->name == node.op_type)))
      continue;
    nodes_of[Text::of(node.domain, node.domain.empty() ? "" : ".", node.op_type).str()].push_back(node.label());
  }
  if (nodes_of.empty()) return;
  Text list;
  for (const auto& [op_type, nodes] : nodes_of) {
    list << (list.str().empty() ? "" : "; ") << Quoted{op_type} << (nodes.size() == 1 ? " at node " : " at nodes ");
    for (std::size_t i = 0; i < nodes.size(); ++i) list << (i == 0 ? "" : ", ") << Quoted{nodes[i]};
  }
  unsupported("it has unsupported operators: ", list);
}

class Importer {
 public:
  Importer(const onnx::File& file, std::filesystem::path path) : file_(file), path_(std::move(path)) {
    for (const onnx::Tensor& tensor : file.initializers) constants_[tensor.name] = &tensor;
  }

  Model import(const Overrides& overrides) {
    const DataType type = add_inputs();
    for (const onnx::Node& node : file_.nodes) in_context([&] { add(node); }, "node ", Quoted{node.label()});
    add_outputs();
    Model model(std::move(layers_), overrides.type.value_or(type), overrides.seed.value_or(0), weights_);
    for (const std::string& disagreement : model.architecture().disagreements) warn(disagreement);
    return model;
  }

 private:
  using Weights = StoredWeights::value_type;

  /// Gives the type of the inputs that are not indices.
  DataType add_inputs() {
    std::optional<DataType> common;
    for (const onnx::ValueInfo& input : file_.inputs) {
      if (constants_.contains(input.name)) continue;  // Old files list their initialisers as inputs too.
      const Text title = Text::of("the input ", Quoted{input.name});
      const DataType type = onnx::data_type(input.element_type, title);
      if (!is_index(type) && common && *common != type)
        unsupported(title, " holds ", type, ", but an earlier one ", *common);
      if (!is_index(type)) common = type;
      if (!input.has_shape) unsupported(title, " must declare its shape");
      if (input.dims.size() < 2 || *std::min_element(input.dims.begin() + 1, input.dims.end()) < 1) {
        unsupported(title, " must have an axis of samples, and fixed extents besides, but has the shape ", input.dims);
      }
      declared_batch_ = input.dims[0];
      layer_numbers_[input.name] = std::ssize(layers_);
      Layer& layer = layers_.emplace_back(Layer{"Input"}).name(std::string(input.name));
      layer.set("shape", std::vector(input.dims.begin() + 1, input.dims.end()));
      if (is_index(type)) layer.set("holds_indices", std::int64_t{1});
      weights_.emplace_back();
    }
    if (!common) unsupported("a model must have an input that holds floating-point numbers, uint8 or int8");
    return *common;
  }

  void add_outputs() {
    if (file_.outputs.empty()) unsupported("a model must have an output");
    for (const onnx::ValueInfo& output : file_.outputs) {
      const std::int64_t source = layer_of(output.name);
      if (file_.outputs.size() > 1 || source + 1 != std::ssize(layers_))
        append(Layer{"Output"}.name(std::string(output.name)), {source}, {});
    }
  }

  /// The indices of a pooling become a layer when something first uses them.
  std::int64_t layer_of(std::string_view value) {
    if (const auto pooling = indices_.extract(value)) {
      layer_numbers_[value] = std::ssize(layers_);
      append(Layer{"MaxPoolIndices"}.name(std::string(value)), {pooling.mapped()}, {});
    }
    const auto found = layer_numbers_.find(value);
    if (found != layer_numbers_.end()) return found->second;
    if (constants_.contains(value)) unsupported(Quoted{value}, " is a constant, where only data can stand");
    bad_file("no earlier node computes ", Quoted{value});
  }

  [[nodiscard]] Array constant(std::string_view name) const {
    const auto found = constants_.find(name);
    if (found == constants_.end()) unsupported(Quoted{name}, " must be an initialiser or a constant, but is not");
    return in_context([&] { return onnx::read_values(*found->second, path_); }, "initialiser ", Quoted{name});
  }

  void append(Layer layer, const std::vector<std::int64_t>& sources, Weights weights) {
    if (sources != std::vector{std::ssize(layers_) - 1}) layer.set("inputs", sources);
    layers_.push_back(std::move(layer));
    weights_.push_back(std::move(weights));
  }

  /// The attributes that ONNX defines for the node. One of neurtran's own is as unknown here as any other.
  [[nodiscard]] Layer layer_for(const onnx::Node& node, const LayerKind& kind) const {
    Layer layer{std::string(kind.name), node.own_attributes};
    for (const auto& [name, value] : node.attributes) {
      const auto rule = std::ranges::find(kind.rules, name, &AttributeRule::name);
      if (rule != kind.rules.end() && rule->in_onnx) {
        layer.set(name, value);
      } else {
        warn_of_unknown_attribute(Text::of("node ", Quoted{node.label()}, " (", kind.name, ")"), name);
      }
    }
    if (kind.name.ends_with("Softmax")) {
      constexpr std::int64_t one_axis_since = 13;
      layer.attributes.try_emplace("axis", std::int64_t{file_.opset < one_axis_since ? 1 : -1});
      if (file_.opset < one_axis_since) layer.set("through_last_axis", std::int64_t{1});
    }
    require_kernel_shape(layer);
    if (has_layouts_) layer.attributes.try_emplace("layout", "channels_first");  // ONNX's nodes do not inherit one.
    return layer.name(std::string(node.label()));
  }

  [[nodiscard]] std::vector<std::int64_t> integers_in(std::string_view name) const {
    const Array given = constant(name);
    if (!is_integer(given.view().type()) || given.extents().size() != 1)
      bad_file(Quoted{name}, " must be a list of integers");
    std::vector<std::int64_t> shape(static_cast<std::size_t>(given.view().size()));
    copy(given.view(), {shape.data(), span_of(given.extents())});
    return shape;
  }

  void list_initializers(Layer& layer, std::span<const std::string_view> names) const {
    std::string list;
    for (const std::string_view name : names) {
      if (!name.empty() && !constants_.contains(name))
        bad_file("a pooling has one input, but it also takes ", Quoted{name});
      list.append(list.empty() ? "" : ", ").append(name);
    }
    if (!list.empty()) layer.set("initializers", list);
  }

  Weights take_weights(std::span<const std::string_view> names, const LayerKind& kind) {
    if (names.size() > kind.weights.size()) bad_file(kind.name, " cannot take ", names.size() + 1, " inputs");
    Weights weights;
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (names[i].empty()) continue;
      const Array& array = weights.emplace(kind.weights[i], constant(names[i])).first->second;
      if (!is_half(array.view().type()))
        require_real(array.view(), Text::of("the initialiser ", Quoted{names[i]}).str());
      if (!trained_.insert(names[i]).second) {
        warn("the initialiser ", Quoted{names[i]},
             " serves several nodes; each has its own copy, which trains separately");
      }
    }
    return weights;
  }

  /// Whether the layer's values are those of a product with no bias, perhaps moved about.
  [[nodiscard]] bool lacks_bias(std::int64_t number) const {
    const Layer* layer = &layers_[static_cast<std::size_t>(number)];
    while (layer->op_type == "Reshape" || layer->op_type == "Transpose" || layer->op_type == "Identity") {
      number = read_integer(layer->attributes, "inputs").value_or(number - 1);
      layer = &layers_[static_cast<std::size_t>(number)];
    }
    return layer->op_type != "Add" && weights_[static_cast<std::size_t>(number)].size() == 1;
  }

  void add_constant(const onnx::Node& node) {
    if (node.tensor) {
      constants_[node.outputs[0]] = &*node.tensor;
    } else if (const auto list = read_integers(node.attributes, "value_ints")) {
      constexpr std::int64_t int64_type = 7;
      constants_[node.outputs[0]] = &listed_.emplace_back(onnx::Tensor{
          .element_type = int64_type, .dims = {std::ssize(*list)}, .integers = {list->begin(), list->end()}});
    } else {
      unsupported("a Constant must hold a tensor or a list of integers");
    }
  }

  void add(const onnx::Node& node) {
    if (node.outputs.empty()) bad_file("it has no output");
    if (node.op_type == "Constant") return add_constant(node);
    std::vector<std::string_view> inputs = node.inputs;
    while (!inputs.empty() && inputs.back().empty()) inputs.pop_back();
    if (inputs.empty()) bad_file("it has no input");
    if (node.op_type == "Identity" && constants_.contains(inputs[0])) {
      constants_[node.outputs[0]] = constants_[inputs[0]];
      return;
    }

    const LayerKind& kind = *find_layer_kind(node.op_type);
    has_layouts_ = has_layouts_ || node.own_attributes.contains("layout");
    Layer layer = layer_for(node, kind);
    if (kind.name == "Add" && constants_.contains(inputs[0])) std::swap(inputs.front(), inputs.back());
    std::vector sources{layer_of(inputs[0])};
    Weights weights;
    if (kind.name == "Reshape" && inputs.size() == 2) {
      layer.set("shape", integers_in(inputs[1]));
      if (declared_batch_ > 0) layer.set("batch_size", declared_batch_);
    } else if (kind.name == "MaxUnpool" && (inputs.size() == 2 || inputs.size() == 3)) {
      sources.push_back(layer_of(inputs[1]));
      if (inputs.size() == 3) layer.set("output_shape", integers_in(inputs[2]));
    } else if (kind.name == "Pad" && inputs.size() <= 4) {
      inputs.resize(4);
      if (!inputs[1].empty()) layer.set("pads", integers_in(inputs[1]));
      if (!inputs[2].empty()) layer.set("value", only_number(constant(inputs[2]).view(), inputs[2]));
      if (!inputs[3].empty()) layer.set("axes", integers_in(inputs[3]));
    } else if (kind.name.ends_with("Pool")) {
      list_initializers(layer, std::span(inputs).subspan(1));
    } else if (kind.name == "Add" && inputs.size() == 2 && !constants_.contains(inputs[1])) {
      sources.push_back(layer_of(inputs[1]));
    } else {
      // Any other constant, such as the offset of an input, would wrongly be trained.
      if (kind.name == "Add" && !lacks_bias(sources[0])) {
        unsupported("a constant can be added only as the bias of a MatMul, Gemm or Conv that has no other");
      }
      weights = take_weights(std::span(inputs).subspan(1), kind);
    }
    layer_numbers_[node.outputs[0]] = std::ssize(layers_);
    if (kind.name == "MaxPool" && node.outputs.size() > 1) indices_[node.outputs[1]] = std::ssize(layers_);
    append(std::move(layer), sources, std::move(weights));
  }

  const onnx::File& file_;
  std::filesystem::path path_;
  std::int64_t declared_batch_ = -1;
  bool has_layouts_ = false;
  std::map<std::string_view, const onnx::Tensor*> constants_;
  std::deque<onnx::Tensor> listed_;
  std::map<std::string_view, std::int64_t> layer_numbers_;
  std::map<std::string_view, std::int64_t> indices_;  ///< Those not yet used, with the numbers of their poolings.
  std::set<std::string_view> trained_;
  std::vector<Layer> layers_;
  StoredWeights weights_;
};

}  // namespace

Model import_onnx(const std::filesystem::path& path, const Overrides& overrides) {
  InputFile input(path);
  if (input.size() > std::numeric_limits<std::int32_t>::max())
    bad_file("an ONNX file has at most 2 GB, but it has ", input.size(), " bytes");
  const std::string bytes = input.read(0, input.size());
  onnx::File file = onnx::parse(bytes);
  onnx::read_quantization(file, path, overrides.type);
  refuse_unsupported(file);
  if (file.opset < oldest_opset) unsupported("its opset must be at least ", oldest_opset, ", but is ", file.opset);
  return Importer(file, path).import(overrides);
}

}  // namespace neurtran::io
