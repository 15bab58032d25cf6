#include "io/onnx/export.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "base/data_type.hpp"
#include "io/onnx/export_extents.hpp"
#include "io/onnx/export_pooling.hpp"
#include "io/onnx/export_sequences.hpp"
#include "io/onnx/proto.hpp"
#include "io/onnx/weights.hpp"
#include "nn/formula/formula.hpp"
#include "nn/layers/activations.hpp"
#include "nn/layers/layer_kind.hpp"
#include "nn/layers/pooling_attributes.hpp"
#include "nn/layers/spatial.hpp"

namespace neurtran::io {
namespace {

using onnx::Names;

/// A layer on its way to being a node.
struct Draft {
  std::size_t index;
  std::string op_type;
  Names inputs;                       ///< By slot; empty where one is left out.
  std::vector<Shape> shapes;          ///< Of those.
  std::vector<std::int64_t> sources;  ///< Their layers, or -1.
  Attributes attributes;              ///< Those that ONNX defines.
};

class Exporter {
 public:
  Exporter(const Learner& learner, const Specialization& base)
      : architecture_(learner.model.architecture()),
        base_(base),
        arrays_(learner.model.stored()),
        real_(architecture_.type == DataType::float64 ? DataType::float64 : DataType::float32),
        writer_(real_),
        counts_(architecture_.layers.size(), 1) {
    for (std::size_t i = 0; i < counts_.size(); ++i) {
      const Layer& layer = architecture_.layers[i];
      const std::vector<std::int64_t> sources = sources_of(architecture_.layers, i);
      if (const std::size_t holder = architecture_.holder_of(i); holder != i) arrays_[i] = arrays_[holder];
      has_doubles_ = has_doubles_ || read_integer(layer.attributes, "to") == onnx_float64;
      if (layer.op_type == "Split") counts_[i] = base.results[i].count;
      if (layer.op_type == "Result") want(sources[0], required(read_integer(layer.attributes, "index"), "index"));
      if (layer.op_type == "MaxUnpool" && sources.size() > 1 && is_pooling(sources[1])) want(sources[1], 1);
    }
    add_columns(true, learner.input_columns);
    add_columns(false, learner.output_columns);
  }

  std::string image() {
    Names outer_names;
    for (const auto* names : {&architecture_.input_names, &architecture_.output_names}) {
      for (const std::string& name : *names) outer_names.push_back(writer_.new_name(name));
    }
    std::size_t outputs = 0;
    for (std::size_t i = 0; i < counts_.size(); ++i) {
      const std::string_view name = architecture_.name_of_layer(i);
      writer_.start_layer(name);
      const auto write = [&] {
        const bool is_input = i < base_.inputs.size();
        values_.push_back(is_input ? Names{declare_input(i, outer_names[i])} : results_of(i));
        if (architecture_.layers[i].op_type == "Output" || (outputs == 0 && i + 1 == counts_.size()))
          declare_output(i, outer_names[base_.inputs.size() + outputs++]);
      };
      in_context(write, "layer ", Quoted{name});
    }
    return writer_.finish();
  }

 private:
  [[nodiscard]] const Layer& layer(std::int64_t index) const {
    return architecture_.layers[static_cast<std::size_t>(index)];
  }
  [[nodiscard]] const Attributes& own(const Draft& draft) const { return architecture_.layers[draft.index].attributes; }
  [[nodiscard]] bool is_pooling(std::int64_t index) const {
    return index >= 0 && layer(index).op_type.ends_with("Pool");
  }

  void add_columns(bool is_input, const ColumnNames& columns) {
    for (std::size_t array = 0; array < columns.size(); ++array) {
      for (std::size_t i = 0; i < columns[array].size(); ++i)
        writer_.add_metadata(onnx::column_key(is_input, array, i), columns[array][i]);
    }
  }

  void want(std::int64_t index, std::int64_t result) {
    std::size_t& count = counts_[static_cast<std::size_t>(index)];
    count = std::max(count, static_cast<std::size_t>(result) + 1);
  }

  static std::int64_t element_type(ElementKind element_kind, DataType type) {
    return element_kind == ElementKind::reals ? onnx::element_type(type) : static_cast<std::int64_t>(element_kind);
  }

  [[nodiscard]] std::int64_t declared_samples() const { return architecture_.declared[0][base_.inputs[0].sample_axis]; }

  std::string declare_input(std::size_t index, const std::string& name) {
    std::vector<onnx::Dimension> shape;
    for (const Extent extent : base_.results[index].shape) {
      const bool is_free = architecture_.declared[index][shape.size()] == free_extent;
      shape.push_back(!extent.is_fixed() ? onnx::Dimension("samples")
                      : is_free          ? onnx::Dimension(name + "_" + std::to_string(shape.size()))
                                         : extent.factor);
    }
    const std::int64_t ids = base_.inputs[index].id_count;
    writer_.declare(true, name, element_type(base_.results[index].element_kind, architecture_.type), shape,
                    ids > 0 ? Text::of(onnx::ids_note, ids).str() : "");
    return name;
  }

  void declare_output(std::size_t index, const std::string& name) {
    std::vector<onnx::Dimension> shape;
    for (const Extent extent : base_.results[index].shape) {
      shape.push_back(!extent.is_fixed()       ? onnx::Dimension("samples")
                      : architecture_.is_fixed ? onnx::Dimension(extent.factor)
                                               : name + "_" + std::to_string(shape.size()));
    }
    writer_.node("Identity", {values_[index][0]}, {name}, {});
    writer_.declare(false, name,
                    element_type(base_.results[index].element_kind, base_.outputs[declared_outputs_++].type), shape,
                    shape.size() > 2 ? Text::of(onnx::channels_note, base_.results[index].channels).str() : "");
  }

  std::string array_of(std::size_t index, const std::string& slot, const ConstView& values) {
    const Layer& owner = architecture_.layers[index];
    const std::string name(architecture_.name_of_layer(index));
    const auto place = find_array(architecture_.weights, index, slot);
    onnx::Role role{.unsettled = read_text(owner.attributes, "unsettled").value_or("")};
    if (place && !architecture_.weights[*place].is_statistic)
      role.kind = architecture_.is_frozen(architecture_.weights[*place]) ? onnx::Role::frozen : onnx::Role::weight;
    const std::int64_t stated = read_integer(owner.attributes, "element_type").value_or(onnx::float32_type);
    if (place || !role.unsettled.empty()) {
      return writer_.initializer(owner.op_type == "Constant" ? name : name + "." + slot, values, onnx::note_for(role),
                                 stated == onnx_float64);
    }
    return stated == onnx::float32_type ? writer_.reals(values) : writer_.constant(values, stated);
  }

  /// The lists and numbers that were attributes in old opsets are inputs in this one.
  std::string operand_from(const Attribute& attribute) {
    if (const auto* integers = std::get_if<std::vector<std::int64_t>>(&attribute)) return writer_.integers(*integers);
    if (const auto* reals = std::get_if<std::vector<double>>(&attribute))
      return writer_.reals({reals->data(), {std::ssize(*reals)}});
    return writer_.number(std::get<double>(attribute));
  }

  Draft draft_of(std::size_t index) {
    const Layer& source = architecture_.layers[index];
    const LayerKind& kind = *find_layer_kind(source.op_type);
    if (kind.has(LayerKind::marks_control)) unsupported("a branch or a loop cannot be exported; save a checkpoint");
    if (kind.has(LayerKind::only_in_checkpoints)) unsupported("ONNX has no such layer; save a checkpoint");
    Draft draft{index, source.op_type};
    for (const AttributeRule& rule : kind.rules) {
      const auto found = source.attributes.find(rule.name);
      if (rule.in_onnx && found != source.attributes.end() &&
          std::ranges::count(kind.slots, rule.name, &Slot::name) == 0)
        draft.attributes.insert(*found);
    }
    for (const Origin& origin : origins_of(architecture_, index)) {
      const std::string slot(origin.slot);
      draft.sources.push_back(origin.layer);
      Shape& shape = draft.shapes.emplace_back();
      std::string& name = draft.inputs.emplace_back();
      if (origin.layer >= 0) {
        name = values_[static_cast<std::size_t>(origin.layer)][0];
        shape = base_.results[static_cast<std::size_t>(origin.layer)].shape;
      } else if (const auto found = arrays_[index].find(slot); found != arrays_[index].end()) {
        std::string& written = array_names_[{architecture_.holder_of(index), slot}];
        if (written.empty()) written = array_of(index, slot, found->second.view());
        name = written;
        shape = shape_of(found->second.view().extents());
      } else if (source.attributes.contains(slot)) {
        name = operand_from(source.attributes.at(slot));
        if (has_doubles_ && std::holds_alternative<double>(source.attributes.at(slot)))
          name = writer_.apply("CastLike", {name, draft.inputs[0]});
      }
    }
    return draft;
  }

  Names write(Draft draft) {
    if (read_text(draft.attributes, "mode") == "wrap" ||
        read_text(draft.attributes, "coordinate_transformation_mode") == "half_pixel_symmetric")
      writer_.require_opset(19);
    while (draft.inputs.back().empty()) draft.inputs.pop_back();
    Names results;
    while (results.size() < counts_[draft.index])
      results.push_back(writer_.new_name(std::string(architecture_.name_of_layer(draft.index)) + "/result"));
    writer_.node(draft.op_type, draft.inputs, results, draft.attributes);
    return results;
  }

  /// ONNX has the channels second.
  Names write_channels_first(Draft draft) {
    const std::size_t rank = draft.shapes[0].size();
    const std::size_t channels = channel_axis(base_.results[draft.index].layout, rank);
    draft.inputs[0] = writer_.move_axis(draft.inputs[0], rank, channels, 1);
    if (draft.op_type == "MaxPool") pooled_[draft.index] = draft.inputs[0];
    Names results = write(std::move(draft));
    results[0] = writer_.move_axis(results[0], rank, 1, channels);
    return results;
  }

  /// ONNX's convolution pads only with zeros, so other pads go before it, and leave `axes`.
  void pad_edges(Draft& draft, Placement& axes) {
    Placement edges = axes;
    const bool is_same = read_text(own(draft), "auto_pad").value_or("").starts_with("SAME");
    for (std::size_t i = 0; i < axes.size(); ++i) {
      if (!architecture_.is_fixed && is_same && axes[i].stride > 1)
        unsupported("with edges, a stride and free extents, ONNX needs numbers for the padding");
      PlacedAxis& unpadded = axes[i].is_plain() ? edges[i] : axes[i];
      unpadded.before = unpadded.after = 0;
    }
    const std::size_t first_axis = base_.results[draft.index].layout == Layout::channels_first ? 2 : 1;
    draft.inputs[0] = writer_.follow(padding_recipe(edges, first_axis, 0), {draft.inputs[0]});
  }

  Names write_convolution(Draft draft) {
    Placement axes = base_.results[draft.index].placement;
    // The pads of our own transposed convolution suit any extents, and runtimes disagree on its rule "same".
    // So do those of a stride of 1.
    const bool is_settled = draft.op_type == "ConvTranspose"
                                ? own(draft).contains("out_channels") && !own(draft).contains("output_shape")
                                : std::ranges::all_of(axes, [](const PlacedAxis& axis) { return axis.stride == 1; });
    if (own(draft).contains("edges")) {
      pad_edges(draft, axes);
    } else if (!architecture_.is_fixed && !is_settled) {
      return write_channels_first(std::move(draft));
    }
    std::vector<std::int64_t> extra;
    for (PlacedAxis& axis : axes) {
      extra.push_back(std::max<std::int64_t>(0, -axis.after));
      axis.after += extra.back();
    }
    const std::int64_t groups = read_integer(draft.attributes, "group").value_or(1);
    draft.attributes = onnx::window_attributes(axes);
    draft.attributes["group"] = groups;
    if (draft.op_type == "ConvTranspose") draft.attributes["output_padding"] = extra;
    return write_channels_first(std::move(draft));
  }

  /// Between the network's own type, which may only store, and `real_`.
  std::string converted(const std::string& x, Quantization quantization, bool to_real) {
    const DataType type = architecture_.type;
    if (is_real(type)) return x;
    if (is_half(type)) return writer_.apply("Cast", {x}, {{"to", onnx::element_type(to_real ? real_ : type)}});
    const std::string zero_point =
        writer_.constant({&quantization.zero_point, DataType::float64, {}}, onnx::element_type(type));
    return writer_.apply(to_real ? "DequantizeLinear" : "QuantizeLinear",
                         {x, writer_.number(quantization.scale), zero_point});
  }

  Names write_pooling(Draft draft) {
    const Layer& source = architecture_.layers[draft.index];
    const auto array = [&](const char* name) {
      const auto found = arrays_[draft.index].find(name);
      return found == arrays_[draft.index].end() ? std::nullopt : std::optional(found->second.view());
    };
    const Cells cells{array("mask"), array("cell_weights")};
    const auto fill = array("fill");
    const PlacedPooling pooling =
        place_pooling(source, architecture_.type, draft.shapes[0], base_.results[draft.index].layout);
    const onnx::ExportedPooling exported{
        source,
        pooling,
        draft.shapes[0].size(),
        cells.mask || cells.weights ? std::optional(cell_weights(cells, pooling, architecture_.type, draft.shapes[0]))
                                    : std::nullopt,
        fill ? only_number(*fill, "fill") : 0,
        architecture_.is_fixed};
    draft.inputs = {converted(draft.inputs[0], pooling.rule.input, true)};
    const auto attributes = onnx::node_attributes(exported, writer_);
    if (counts_[draft.index] > 1 && (!attributes || draft.op_type != "MaxPool"))
      unsupported("ONNX has no such pooling that gives indices");
    if (attributes) draft.attributes = *attributes;
    Names results =
        attributes ? write_channels_first(draft) : Names{onnx::write_gathered(exported, draft.inputs[0], writer_)};
    results[0] = converted(results[0], pooling.rule.output, false);
    return results;
  }

  Names write_unpooling(Draft draft) {
    const bool has_pooling = is_pooling(draft.sources[1]);
    if (!is_real(architecture_.type) || (!has_pooling && base_.results[draft.index].layout != Layout::channels_first))
      unsupported("ONNX has no such unpooling");
    if (has_pooling) {
      const auto pooling = static_cast<std::size_t>(draft.sources[1]);
      draft.inputs = {draft.inputs[0], values_[pooling][1], writer_.apply("Shape", {pooled_.at(pooling)})};
    }
    if (has_pooling || !draft.attributes.contains("kernel_shape"))
      draft.attributes = {{"kernel_shape", std::vector<std::int64_t>(draft.shapes[0].size() - 2, 1)}};
    return write_channels_first(std::move(draft));
  }

  /// ONNX Runtime has them only with time first.
  Names write_recurrence(Draft draft) {
    constexpr std::size_t first_state = 5;
    const std::size_t batch_axis = read_flag(own(draft), "batch_first").value_or(false) ? 0 : 1;
    for (std::size_t slot = 0; slot < std::min(draft.inputs.size(), first_state + 2);
         slot = std::max(slot + 1, first_state))
      draft.inputs[slot] = writer_.move_axis(draft.inputs[slot], 3, batch_axis, 1);
    draft.attributes["hidden_size"] = base_.results[draft.index].shape.back().fixed();
    Names results = write(std::move(draft));
    results[0] = writer_.move_axis(results[0], 4, 2, batch_axis * 2);
    for (std::size_t i = 1; i < results.size(); ++i) results[i] = writer_.move_axis(results[i], 3, 1, batch_axis);
    return results;
  }

  /// Here the integers are held as reals.
  std::string write_quantization(Draft draft) {
    if (draft.sources[0] >= 0 && is_whole(base_.results[static_cast<std::size_t>(draft.sources[0])].element_kind))
      draft.inputs[0] = writer_.apply("Cast", {draft.inputs[0]}, {{"to", onnx::element_type(real_)}});
    const std::string scale = writer_.number(required(read_real(own(draft), "scale"), "scale"));
    const std::string zero_point = writer_.number(read_real(own(draft), "zero_point").value_or(0));
    if (draft.op_type == "DequantizeLinear")
      return writer_.apply("Mul", {writer_.apply("Sub", {draft.inputs[0], zero_point}), scale});
    const Range codes = range_of(parse_type(read_text(own(draft), "dtype").value_or("uint8")));
    const std::string whole =
        writer_.apply("Add", {writer_.apply("Round", {writer_.apply("Div", {draft.inputs[0], scale})}), zero_point});
    return writer_.apply("Clip", {whole, writer_.number(static_cast<double>(codes.begin)),
                                  writer_.number(static_cast<double>(codes.end - 1))});
  }

  /// Before opset 7, the second operand lined up with the first from `axis` on.
  void align_second(Draft& draft, std::int64_t axis) {
    draft.attributes.erase("axis");
    const auto rank = std::ssize(draft.shapes[0]);
    if (draft.op_type == "PRelu" && (draft.shapes[1].size() != 1 || rank < 2)) return;
    std::vector<std::int64_t> added;
    for (std::int64_t at = std::ssize(draft.shapes[1]); at + (axis + rank) % rank < rank; ++at) added.push_back(at);
    if (!added.empty()) draft.inputs[1] = writer_.apply("Unsqueeze", {draft.inputs[1], writer_.integers(added)});
  }

  /// The number of channels of the first operand, as a vector.
  std::string channel_count(const Draft& draft) {
    const std::size_t axis = channel_axis(base_.results[draft.index].layout, draft.shapes[0].size());
    return architecture_.is_fixed ? writer_.integers({draft.shapes[0][axis].fixed()})
                                  : onnx::extent_of(draft.inputs[0], axis, writer_);
  }

  /// Since opset 21, there is a scale and a bias for each channel, and not for each group.
  void spread_over_groups(Draft& draft) {
    const std::int64_t groups = required(read_integer(own(draft), "num_groups"), "num_groups");
    const std::size_t axis = channel_axis(base_.results[draft.index].layout, draft.shapes[0].size());
    for (const std::size_t slot : {1U, 2U}) {
      if (draft.shapes[slot][0] != groups || (architecture_.is_fixed && draft.shapes[0][axis] == groups)) continue;
      const std::string members = writer_.apply("Div", {channel_count(draft), writer_.integers({groups})});
      const std::string column = writer_.apply("Unsqueeze", {draft.inputs[slot], writer_.integers({1})});
      draft.inputs[slot] =
          writer_.apply("Reshape", {writer_.apply("Expand", {column, members}), writer_.integers({-1})});
    }
  }

  /// ONNX's normalisations always have a scale and a bias.
  void add_neutral_weights(Draft& draft) {
    const std::string extents =
        draft.op_type == "LayerNormalization"
            ? writer_.apply("Shape", {draft.inputs[0]}, {{"start", read_integer(own(draft), "axis").value_or(-1)}})
            : channel_count(draft);
    for (const std::size_t slot : {1U, 2U}) {
      draft.inputs[slot] = writer_.apply("Expand", {writer_.number(slot == 1 ? 1 : 0), extents});
    }
  }

  /// A sum or a product with `per_sample`.
  std::string write_merge(const Draft& draft) {
    const LayerResult& result = base_.results[draft.index];
    std::string y;
    for (std::size_t i = 0; i < draft.inputs.size(); ++i) {
      std::string x = draft.inputs[i];
      const Range missing = missing_axes(result.layout, draft.shapes[i].size(), result.shape.size());
      for (std::int64_t axis = missing.begin; axis < missing.end; ++axis)
        x = writer_.apply("Unsqueeze", {x, writer_.integers({axis})});
      y = y.empty() ? x : writer_.apply(draft.op_type == "Sum" ? "Add" : "Mul", {y, x});
    }
    return y;
  }

  Names write_resize(Draft draft) {
    draft.inputs[1].clear();
    for (const std::size_t slot : {2U, 3U}) {
      if (product(draft.shapes[slot]) == 0) draft.inputs[slot].clear();
    }
    if (!draft.inputs[2].empty() && real_ != DataType::float32)
      draft.inputs[2] = writer_.apply("Cast", {draft.inputs[2]}, {{"to", onnx::float32_type}});
    if (read_text(draft.attributes, "nearest_mode") != "opset_10") return write(std::move(draft));
    // That opset rounds up along the axes that shrink, and down along the others.
    const std::string scales = draft.inputs[2];
    const double one = 1;
    const std::string ones = writer_.constant({&one, DataType::float64, {}}, onnx::float32_type);
    for (const auto& [part, mode] : {std::pair("Min", "ceil"), std::pair("Max", "floor")}) {
      draft.inputs[2] = writer_.apply(part, {scales, ones});
      draft.attributes["nearest_mode"] = std::string(mode);
      draft.inputs[0] = write(draft)[0];
    }
    return {draft.inputs[0]};
  }

  Names write_cast(Draft draft) {
    const bool is_rounded = read_flag(own(draft), "through_float32").value_or(false);
    if (is_rounded) draft.inputs[0] = writer_.apply("Cast", {draft.inputs[0]}, {{"to", onnx::float32_type}});
    if (read_integer(draft.attributes, "to") == onnx::float32_type) draft.attributes["to"] = onnx::element_type(real_);
    return write(std::move(draft));
  }

  Names write_softmax(Draft draft) {
    if (!read_flag(own(draft), "through_last_axis").value_or(false)) return write(std::move(draft));
    const std::string y = writer_.apply(draft.op_type, {writer_.apply("Flatten", draft.inputs, draft.attributes)});
    return {writer_.apply("Reshape", {y, writer_.apply("Shape", draft.inputs)})};
  }

  std::string write_standardization(const Draft& draft) {
    std::vector<std::int64_t> shape{-1};
    shape.resize(draft.shapes[0].size() - base_.results[draft.index].channels, 1);
    const auto aligned = [&](const std::string& statistic) {
      return read_flag(own(draft), "per_element").value_or(false)
                 ? statistic
                 : writer_.apply("Reshape", {statistic, writer_.integers(shape)});
    };
    const std::string centered = writer_.apply("Sub", {draft.inputs[0], aligned(draft.inputs[1])});
    return writer_.apply("Div", {centered, aligned(draft.inputs[2])});
  }

  /// ONNX defines it only for float32.
  std::string write_celu(const Draft& draft) {
    const std::string alpha = writer_.number(read_real(draft.attributes, "alpha").value_or(1));
    return writer_.apply("Mul", {writer_.apply("Elu", {writer_.apply("Div", {draft.inputs[0], alpha})}), alpha});
  }

  /// ONNX gives its statistics as float32.
  Names write_layer_normalization(Draft draft) {
    Names results = write(std::move(draft));
    for (std::size_t i = 1; i < results.size(); ++i)
      results[i] = writer_.apply("Cast", {results[i]}, {{"to", onnx::element_type(real_)}});
    return results;
  }

  std::string write_expression(const Draft& draft) {
    const LayerResult& result = base_.results[draft.index];
    const Formula formula(required(read_text(own(draft), "formula"), "formula"));
    if (formula.has_derivatives()) unsupported("ONNX has no derivatives; save a checkpoint");
    return writer_.follow(formula.recipe(draft.shapes, result.layout, result.channels), draft.inputs);
  }

  Names write_any(Draft draft) {
    const std::string op = draft.op_type;
    if (is_one_of(op, {"Constant", "Output", "Identity", "DropBlock", "GaussianNoise"})) return draft.inputs;
    if (op == "Expression") return {write_expression(draft)};
    if (op == "Standardize") return {write_standardization(draft)};
    if (op == "Result") {
      const auto source = static_cast<std::size_t>(draft.sources[0]);
      if (is_pooling(draft.sources[0]) && base_.results[source].layout != Layout::channels_first)
        unsupported("ONNX has no indices for channels last");
      return {values_[source][static_cast<std::size_t>(required(read_integer(own(draft), "index"), "index"))]};
    }
    if (const Recipe recipe =
            recipe_of(architecture_.layers[draft.index], draft.shapes[0], base_.results[draft.index].layout))
      return {writer_.follow(recipe, draft.inputs)};
    if (op.ends_with("Pool")) return write_pooling(std::move(draft));
    if (op == "MaxUnpool") return write_unpooling(std::move(draft));
    if (op.starts_with("Conv")) return write_convolution(std::move(draft));
    if (op.ends_with("Softmax")) return write_softmax(std::move(draft));
    if (op.ends_with("uantizeLinear")) return {write_quantization(std::move(draft))};
    if (is_one_of(op, {"RNN", "GRU", "LSTM"})) return write_recurrence(std::move(draft));
    const onnx::ExportedLayer exported{own(draft), draft.inputs, draft.shapes};
    if (op == "Recurrent") return onnx::write_recurrent(exported, counts_[draft.index] > 1, writer_);
    if (op == "MultiHeadAttention") return {onnx::write_attention(exported, writer_)};
    if (op == "Embedding") return {writer_.apply("Gather", {draft.inputs[1], draft.inputs[0]})};
    if (read_flag(own(draft), "per_sample").value_or(false)) return {write_merge(draft)};
    const bool is_bare = !read_flag(own(draft), "affine").value_or(true) && draft.inputs[1].empty();
    if (is_bare) add_neutral_weights(draft);
    if (op == "ConstantOfShape")
      return {writer_.apply("Expand",
                            {draft.inputs[1].empty() ? writer_.number(0) : writer_.apply("Squeeze", {draft.inputs[1]}),
                             draft.inputs[0]})};
    if (op == "GroupNormalization" && !is_bare) spread_over_groups(draft);
    if (is_one_of(op, {"BatchNormalization", "GroupNormalization", "InstanceNormalization", "LRN"}))
      return write_channels_first(std::move(draft));
    if (real_ == DataType::float64 && op == "Celu") return {write_celu(draft)};
    if (op == "LayerNormalization") return write_layer_normalization(std::move(draft));
    if (op.starts_with("Reduce") && base_.results[draft.index].element_kind == ElementKind::truths)
      writer_.require_opset(20);
    if (op == "Resize") return write_resize(std::move(draft));
    if (op.starts_with("Cast")) return write_cast(std::move(draft));
    if (op == "Squeeze" && product(draft.shapes[1]) == 0) draft.inputs[1].clear();
    if (op == "Split" && !draft.inputs[1].empty()) draft.attributes.erase("num_outputs");
    if (const auto axis = read_integer(own(draft), "axis");
        axis &&
        is_one_of(op, {"Add", "Sub", "Mul", "Div", "Pow", "PRelu", "And", "Or", "Xor", "Equal", "Less", "Greater"}))
      align_second(draft, *axis);
    return write(std::move(draft));
  }

  Names results_of(std::size_t index) {
    Draft draft = draft_of(index);
    const Attributes& attributes = own(draft);
    const auto slot = slope_slot(*find_layer_kind(draft.op_type));
    const std::string slopes = slot ? std::exchange(draft.inputs[*slot], {}) : "";
    onnx::free_the_batch({architecture_.layers[index], draft.inputs, draft.shapes, base_.results[index].shape,
                          std::ranges::count(base_.freed_reshapes, index) > 0 ? declared_samples() : 0},
                         writer_);
    Names results = write_any(std::move(draft));
    if (attributes.contains("activation")) {
      const auto& result = base_.results[index];
      results[0] =
          writer_.follow(activation_recipe(attributes, result.shape.size(), result.channels), {results[0], slopes});
    }
    return results;
  }

  const Architecture& architecture_;
  const Specialization& base_;
  StoredWeights arrays_;
  DataType real_;
  onnx::Writer writer_;
  std::vector<std::size_t> counts_;            ///< Of the results of each layer that are needed.
  std::vector<Names> values_;                  ///< Those results.
  std::map<std::size_t, std::string> pooled_;  ///< The input of each max pooling, channels first.
  std::map<std::pair<std::size_t, std::string>, std::string> array_names_;  ///< By the layer that holds them, and slot.
  std::size_t declared_outputs_ = 0;
  bool has_doubles_ = false;  ///< Some values are float64, whatever the type of the network.
};

}  // namespace

std::string onnx_image(const Learner& learner) {
  const Architecture& architecture = learner.model.architecture();
  const auto& base = architecture.base;
  if (!base)
    unsupported("the shapes in this network are not known until it is called, but an ONNX file must state their ranks");
  if (base->has_graphs) unsupported("ONNX has no networks on graphs; save a checkpoint");
  std::string image = Exporter(learner, *base).image();
  // The base has a trial value for each free extent, which must leave no trace in the file.
  if (const auto other = onnx::with_other_extents(architecture); other && Exporter(learner, *other).image() != image)
    unsupported("its ONNX nodes would depend on a free extent of an input; fix that extent, or save a checkpoint");
  return image;
}

}  // namespace neurtran::io
