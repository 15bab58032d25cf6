#include "io/onnx/export.hpp"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "io/onnx/graph_writer.hpp"
#include "io/onnx/proto.hpp"
#include "io/onnx/weights.hpp"
#include "nn/layers/array_functions.hpp"
#include "nn/layers/table.hpp"
#include "ops/elementwise.hpp"

namespace neurtran::io {
namespace {

onnx::Declaration declaration_of(std::string name, const TensorSpec& spec, const Shape& shape) {
  onnx::Declaration declared{std::move(name),
                             spec.element_kind == ElementKind::reals ? onnx::element_type(spec.type)
                                                                     : static_cast<std::int64_t>(spec.element_kind),
                             {}};
  for (const Extent extent : shape)
    declared.shape.push_back(extent.is_fixed() ? onnx::Dimension(extent.factor) : text_of(extent));
  return declared;
}

class Exporter {
 public:
  Exporter(const Model& model, const Specialization& shapes)
      : model_(model),
        architecture_(model.architecture()),
        shapes_(shapes),
        nodes_(writer_, builder_, *shapes.sizes,
               [this](std::size_t layer) { return architecture_.name_of_layer(layer); }) {}

  void add_columns(bool is_input, const ColumnNames& columns) {
    for (std::size_t array = 0; array < columns.size(); ++array) {
      for (std::size_t i = 0; i < columns[array].size(); ++i)
        writer_.add_metadata(onnx::column_key(is_input, array, i), columns[array][i]);
    }
  }

  FileImage image() {
    // The inputs and the outputs have the first choice of names.
    const auto reserved = [&](onnx::Names names) {
      for (std::string& name : names) name = writer_.new_name(name);
      return names;
    };
    const onnx::Names input_names = reserved(architecture_.input_names);
    const onnx::Names output_names = reserved(architecture_.output_names);
    const Values weights = add_weights();
    const Values results = builder_.include(shapes_.graph, joined(add_inputs(input_names), weights));
    nodes_.write(results);
    std::vector<onnx::Declaration> outputs;
    onnx::Names names;
    for (const TensorSpec& spec : shapes_.outputs) {
      const Value y = results[names.size()];
      outputs.push_back(declaration_of(output_names[names.size()], spec, y.shape()));
      if (y.rank() > 2) outputs.back().note = Text::of(onnx::channels_note, spec.channels).str();
      names.push_back(nodes_.name_of(spec.element_kind == ElementKind::truths  ? nodes_.condition(y)
                                     : spec.element_kind == ElementKind::int32 ? ops::cast(y, DataType::int32)
                                                                               : y));
    }
    return writer_.finish(inputs_, outputs, names);
  }

 private:
  Values add_inputs(const onnx::Names& names) {
    Values values;
    Value graphs = ops::constant(builder_, DataType::int64, 1);
    for (const TensorSpec& spec : shapes_.inputs) {
      const std::size_t index = values.size();
      const Shape& shape = shapes_.graph.types[shapes_.graph.inputs[index]].shape;
      writer_.start_layer(names[index]);
      inputs_.push_back(declaration_of(names[index], spec, shape));
      if (spec.id_count > 0) inputs_.back().note = Text::of(onnx::ids_note, spec.id_count).str();
      const Value x = nodes_.input(names[index], {onnx::data_type(inputs_.back().element_type, {}), shape});
      values.push_back(spec.element_kind == ElementKind::truths ? nodes_.numbers_for(x, spec.type)
                                                                : ops::cast(x, spec.type));
      if (spec.points_to == Symbol::samples)
        graphs = nodes_.call({"ReduceMax", {{"keepdims", std::int64_t{0}}}}, {x}, {DataType::int64, {}}) + 1;
    }
    nodes_.offer_count(Symbol::samples, graphs);
    return values;
  }

  Value initializer(std::size_t index, std::string_view slot, const ConstView& values, onnx::Role::Kind kind) {
    const auto* const constant = architecture_.layer(index).as<layers::Constant>();
    const onnx::Role role{kind, constant == nullptr ? "" : constant->unsettled.value_or("")};
    const std::string name =
        Text::of(architecture_.name_of_layer(index), constant == nullptr ? "." : "", constant == nullptr ? slot : "")
            .str();
    return nodes_.named(writer_.initializer(name, values, onnx::note_for(role), !role.unsettled.empty()),
                        {values.type(), shape_of(values.extents())});
  }

  Values add_weights() {
    Values values;
    for (const Weight& weight : architecture_.weights) {
      const auto kind = weight.is_statistic               ? onnx::Role::constant
                        : architecture_.is_frozen(weight) ? onnx::Role::frozen
                                                          : onnx::Role::weight;
      values.push_back(initializer(weight.layer, weight.name, part_for(weight, model_.values()), kind));
    }
    for (const auto& [layer, array] : shapes_.unsettled)
      nodes_.equate(ops::literal(builder_, array), initializer(layer, {}, array->view(), onnx::Role::constant));
    return values;
  }

  const Model& model_;
  const Architecture& architecture_;
  const Specialization& shapes_;
  onnx::Writer writer_;
  Builder builder_;
  onnx::GraphWriter nodes_;
  std::vector<onnx::Declaration> inputs_;
};

}  // namespace

FileImage onnx_image(const TrainableModel& net) {
  const Architecture& architecture = net.model.architecture();

  std::shared_ptr<const Specialization> shapes;
  try {
    shapes = architecture.symbolic(Purpose::exporting);
  } catch (const Error& error) {
    if (architecture.base || error.status() == Status::out_of_memory) throw;
    unsupported(
        "the shapes in this network are not known until it is called, but an ONNX file must state their ranks: ",
        error);
  }
  Exporter exporter(net.model, *shapes);
  exporter.add_columns(true, net.input_columns);
  exporter.add_columns(false, net.output_columns);
  FileImage image = exporter.image();
  image.keep_alive(shapes);  // It has the unsettled arrays.
  return image;
}

}  // namespace neurtran::io
