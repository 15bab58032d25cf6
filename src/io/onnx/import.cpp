#include "io/onnx/import.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <set>
#include <utility>

#include "base/data_type.hpp"
#include "base/pages.hpp"
#include "io/files.hpp"
#include "io/input_shapes.hpp"
#include "io/onnx/classical.hpp"
#include "io/onnx/flatten.hpp"
#include "io/onnx/masked_fills.hpp"
#include "io/onnx/narrow_casts.hpp"
#include "io/onnx/proto.hpp"
#include "io/onnx/quantization.hpp"
#include "io/onnx/sequences.hpp"
#include "io/onnx/upgrade.hpp"
#include "io/onnx/uses.hpp"
#include "io/onnx/weights.hpp"
#include "nn/layers/layer_kind.hpp"
#include "nn/layers/pooling_attributes.hpp"
#include "nn/model/unsettled.hpp"

namespace neurtran::io {
namespace {

void refuse_unsupported(const onnx::File& file) {
  std::map<std::string, std::vector<std::string_view>> nodes_of;
  for (const onnx::Node& node : file.nodes) {
    const LayerKind* kind = find_layer_kind(node.op_type);
    if (node.is_marker ||
        (node.is_standard() && kind != nullptr && !kind->has(LayerKind::not_in_onnx) && kind->name == node.op_type))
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

ColumnNames columns_in(const onnx::File& file, bool is_input, std::size_t arrays) {
  ColumnNames columns(arrays);
  for (std::size_t i = 0; i < arrays; ++i) {
    const auto next = [&] { return file.metadata.find(onnx::column_key(is_input, i, columns[i].size())); };
    for (auto found = next(); found != file.metadata.end(); found = next()) columns[i].emplace_back(found->second);
  }
  while (!columns.empty() && columns.back().empty()) columns.pop_back();
  return columns;
}

/// The attribute `axis_names`, or nothing. Some exporters put one mark on every extent that they do not know, and that
/// is no name.
std::optional<std::string> axis_names_of(const onnx::ValueInfo& input) {
  std::string names;
  for (const std::string_view name : input.dim_names) {
    const bool is_mark = is_one_of(name, {"?", "*", "-1", "none", "unk", "unknown", "dynamic"});
    names.append(is_mark || name.find_first_of(std::string_view(";\0", 2)) != std::string_view::npos ? "" : name)
        .append(";");
  }
  return names.size() == input.dims.size() ? std::nullopt : std::optional(names.substr(0, names.size() - 1));
}

class Importer {
 public:
  Importer(const onnx::File& file, onnx::Roles roles, std::filesystem::path path)
      : file_(file), path_(std::move(path)), roles_(std::move(roles)) {}

  Model import(const Overrides& overrides) {
    add_inputs();
    declare_input_shapes(layers_, overrides.input_shapes);
    if (overrides.sample_axis) layers_[0].set("sample_axis", *overrides.sample_axis);
    for (const auto& [name, role] : roles_) {
      if (role.unsettled == unsettled::dropped) layer_of(name);
    }
    for (const onnx::Node& node : file_.nodes) in_context([&] { add(node); }, "node ", Quoted{node.label()});
    if (file_.outputs.empty()) unsupported("a model must have an output");
    for (const onnx::ValueInfo& output : file_.outputs) {
      Layer layer = Layer{"Output"}.name(std::string(output.name));
      for (const ElementKind element_kind : {ElementKind::int32, ElementKind::int64, ElementKind::truths}) {
        if (output.element_type == static_cast<std::int64_t>(element_kind))
          layer.set("element_type", output.element_type);
      }
      if (output.note.starts_with(onnx::channels_note))
        layer.set("channels", std::string(output.note.substr(onnx::channels_note.size())));
      append(std::move(layer), {layer_of(onnx::original_of(file_, output.name))});
    }
    return {std::move(layers_), overrides.type.value_or(type_), overrides.seed.value_or(0), std::move(arrays_)};
  }

 private:
  /// The network's type is that of the inputs that are not integers, or float64 if a weight is.
  void add_inputs() {
    std::optional<DataType> common;
    for (const onnx::ValueInfo& input : file_.inputs) {
      if (file_.constants.contains(input.name)) continue;  // Old files list their initialisers as inputs too.
      const Text title = Text::of("the input ", Quoted{input.name});
      const DataType type = onnx::data_type(input.element_type, title);
      in_context([&] { shape_of(input.dims); }, title);
      Layer layer = Layer{"Input"}.name(std::string(input.name));
      if (input.has_shape) layer.set("whole_shape", input.dims);
      if (!input.has_shape) layer.set("any_shape", std::int64_t{1});
      if (const auto names = axis_names_of(input)) layer.set("axis_names", *names);
      if (is_index(type) || input.element_type == onnx::bool_type) {
        layer.set("element_type", input.element_type);
        if (input.note.starts_with(onnx::ids_note))
          layer.set("id_count", std::string(input.note.substr(onnx::ids_note.size())));
      } else if (!common || (is_real(type) && is_real(*common))) {
        common = std::max(type, common.value_or(type));
      } else if (*common != type) {
        unsupported(title, " holds ", type, ", but an earlier one ", *common);
      }
      if (type == DataType::float32) singles_.insert(input.name);
      numbers_[input.name] = append(std::move(layer), {});
    }
    if (layers_.empty()) unsupported("a model must have an input");
    const auto is_wide = [&](const auto& entry) {
      return entry.second.kind != onnx::Role::constant && file_.constants.at(entry.first).element_type == onnx_float64;
    };
    type_ = common.value_or(DataType::float32);
    if (type_ == DataType::float32 && std::ranges::any_of(roles_, is_wide)) type_ = DataType::float64;
  }

  /// ONNX's number for a type, in which the file's own real type, and float32, stand for the network's.
  [[nodiscard]] std::int64_t relative(std::int64_t element_type) const {
    return !is_quantized(type_) && element_type == onnx::element_type(type_) ? onnx::float32_type : element_type;
  }

  std::int64_t append(Layer layer, const std::vector<std::int64_t>& sources, StoredWeights::value_type arrays = {}) {
    if (!sources.empty() && sources != std::vector{std::ssize(layers_) - 1}) layer.set("inputs", sources);
    if (layers_.size() == max_layers) unsupported("a model can have at most ", max_layers, " nodes and constants");
    layers_.push_back(std::move(layer));
    arrays_.push_back(std::move(arrays));
    return std::ssize(layers_) - 1;
  }

  /// The file's own bytes of a large tensor are given up once they are in an array, which serves any later use.
  Array take_values(const onnx::Tensor& tensor) {
    if (tensor.is_external || !tensor.raw_data || std::ssize(*tensor.raw_data) <= large_block)
      return onnx::read_values(tensor, path_);
    const std::string_view raw = *tensor.raw_data;
    if (const auto found = taken_.find(raw.data()); found != taken_.end()) {
      onnx::Tensor moved = tensor;
      moved.raw_data = found->second;
      return onnx::read_values(moved, path_);
    }
    Array array = onnx::read_values(tensor, path_);
    taken_[raw.data()] = {static_cast<const char*>(array.data()), raw.size()};
    discard_pages(const_cast<char*>(raw.data()), std::ssize(raw));
    return array;
  }

  std::int64_t add_constant(std::string name, const onnx::Tensor& tensor, const onnx::Role& role) {
    StoredWeights::value_type arrays;
    const DataType type = arrays.emplace("value", take_values(tensor)).first->second.view().type();
    Layer layer = Layer{"Constant"}.name(std::move(name));
    if (!role.unsettled.empty()) layer.set("unsettled", std::string(role.unsettled));
    if (role.kind == onnx::Role::frozen) layer.set("frozen", std::int64_t{1});
    if (role.kind != onnx::Role::constant) {
      layer.set("trainable", std::int64_t{1});
    } else if (is_index(type) || tensor.element_type == onnx::bool_type ||
               relative(tensor.element_type) == onnx_float64) {
      layer.set("element_type", tensor.element_type);
    }
    return append(std::move(layer), {}, std::move(arrays));
  }

  /// Constants, and the later results of a node, become layers when something first uses them. Exporters merge equal
  /// arrays, so a use that `is_fixed`, such as a statistic, gets a copy of an array that may train.
  std::int64_t layer_of(std::string_view value, bool is_fixed = false) {
    if (value.empty()) return -1;
    if (const auto later = later_results_.extract(value)) {
      const auto [source, index] = later.mapped();
      numbers_[value] = append(Layer{"Result"}.name(std::string(value)).set("index", index), {source});
    }
    if (const auto found = numbers_.find(value); found != numbers_.end()) return found->second;
    const auto constant = file_.constants.find(value);
    if (constant == file_.constants.end()) bad_file("no earlier node computes ", Quoted{value});
    const auto found = roles_.find(value);
    const onnx::Role role = found == roles_.end() ? onnx::Role{} : found->second;
    const bool is_copy = is_fixed && (role.kind != onnx::Role::constant || !role.unsettled.empty());
    const auto [entry, is_new] = constant_numbers_.try_emplace({value, is_copy});
    const auto add = [&] {
      return add_constant(std::string(value) + (is_copy ? " (fixed)" : ""), constant->second,
                          is_copy ? onnx::Role{} : role);
    };
    if (is_new) entry->second = in_context(add, "initialiser ", Quoted{value});
    return entry->second;
  }

  /// The attributes that ONNX defines for the node. One of neurtran's own is as unknown here as any other.
  [[nodiscard]] Layer layer_for(const onnx::Node& node) const {
    const LayerKind& kind = *find_layer_kind(node.op_type);
    Layer layer{std::string(kind.name), node.own_attributes};
    for (const auto& [name, value] : node.attributes) {
      const auto rule = std::ranges::find(kind.rules, name, &AttributeRule::name);
      if (rule == kind.rules.end() || !rule->in_onnx) onnx::refuse_attribute(name, kind.name);
      layer.set(name, value);
    }
    for (const char* name : {"to", "dtype", "output_datatype"}) {
      if (const auto type = read_integer(node.attributes, name)) layer.set(name, relative(*type));
    }
    if (type_ == DataType::float64 && node.op_type.starts_with("Cast") && singles_.contains(node.outputs[0]))
      layer.set("through_float32", std::int64_t{1});
    require_kernel_shape(layer);
    if (has_layouts_) layer.attributes.try_emplace("layout", "channels_first");  // ONNX's nodes do not inherit one.
    return layer.name(std::string(node.label()));
  }

  /// Notes the results that are float32 by ONNX's rules.
  void follow_type(const onnx::Node& node) {
    const auto is_single = [&](std::string_view value) {
      const auto constant = file_.constants.find(value);
      return constant != file_.constants.end() ? constant->second.element_type == onnx::float32_type
                                               : singles_.contains(value);
    };
    if (node.is_marker) {  // Each result has the type of one of the inputs.
      const std::size_t skipped = node.op_type == "LoopStart" ? 0 : 1;
      for (std::size_t i = 0; i < node.outputs.size() && i + skipped < node.inputs.size(); ++i) {
        if (is_single(node.inputs[i + skipped])) singles_.insert(node.outputs[i]);
      }
      return;
    }
    const bool is_like_second = (node.op_type == "CastLike" || node.op_type == "Where") && node.inputs.size() > 1;
    if (node.op_type == "Cast" ? read_integer(node.attributes, "to") == onnx::float32_type
                               : is_single(node.inputs[is_like_second ? 1 : 0]))
      singles_.insert(node.outputs.begin(), node.outputs.end());
  }

  void add(const onnx::Node& node) {
    if (node.inputs.empty()) bad_file("it has no input");
    if (node.op_type.ends_with("Pool") && node.inputs.size() > 1)
      bad_file("a pooling has one input, but it also takes ", Quoted{node.inputs.back()});
    has_layouts_ = has_layouts_ || node.own_attributes.contains("layout");
    follow_type(node);
    Layer layer = layer_for(node);
    std::vector<std::int64_t> sources;
    for (std::size_t i = 0; i < node.inputs.size(); ++i)
      sources.push_back(layer_of(node.inputs[i], onnx::is_setting_or_statistic({&node, i})));
    const std::int64_t made = append(std::move(layer), sources);
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      const std::string_view name = node.outputs[i];
      if (name.empty()) continue;
      if (numbers_.contains(name) || later_results_.contains(name) || file_.constants.contains(name))
        bad_file("it computes ", Quoted{name}, ", which exists already");
      if (i == 0) numbers_[name] = made;
      if (i > 0) later_results_[name] = {made, static_cast<std::int64_t>(i)};
    }
  }

  const onnx::File& file_;
  std::filesystem::path path_;
  onnx::Roles roles_;
  std::set<std::string_view> singles_;  ///< The values that are float32 in the file.
  DataType type_ = DataType::float32;
  bool has_layouts_ = false;
  std::map<std::string_view, std::int64_t> numbers_;  ///< Of the layer that gives each value.
  std::map<std::pair<std::string_view, bool>, std::int64_t> constant_numbers_;
  std::map<std::string_view, std::pair<std::int64_t, std::int64_t>> later_results_;  ///< Their layers and places.
  std::vector<Layer> layers_;
  StoredWeights arrays_;
  std::map<const char*, std::string_view> taken_;  ///< From the raw data in the file to their place in `arrays_`.
};

}  // namespace

TrainableModel import_onnx(const std::filesystem::path& path, const Overrides& overrides) {
  InputFile input(path);
  if (input.size() > onnx::max_file_bytes)
    bad_file("an ONNX file has at most 2 GB, but it has ", input.size(), " bytes");
  Memory bytes(input.size());
  input.read(0, input.size(), bytes.data());
  onnx::File file = onnx::parse({reinterpret_cast<const char*>(bytes.data()), static_cast<std::size_t>(input.size())});
  onnx::flatten(file);
  onnx::upgrade(file);
  onnx::resolve_sequences(file, path);
  onnx::resolve_masked_fills(file);
  onnx::spell_out_classical(file);
  onnx::read_quantization(file, path, overrides.type);
  onnx::widen_narrow_casts(file);
  refuse_unsupported(file);
  onnx::Roles roles = onnx::read_roles(file, path);
  TrainableModel net{Importer(file, std::move(roles), path).import(overrides), nullptr};
  net.input_columns = columns_in(file, true, net.model.architecture().input_names.size());
  net.output_columns = columns_in(file, false, net.model.architecture().output_names.size());
  return net;
}

}  // namespace neurtran::io
