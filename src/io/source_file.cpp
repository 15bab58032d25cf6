#include "io/source_file.hpp"

#include <algorithm>
#include <string>

#include "base/attributes.hpp"
#include "base/messages.hpp"
#include "codegen/module.hpp"
#include "codegen/tables.hpp"
#include "io/files.hpp"
#include "nn/model/outline.hpp"

namespace neurtran::io {
namespace {

std::shared_ptr<const Specialization> specialization_of(const Model& model,
                                                        const std::vector<std::vector<std::int64_t>>& shapes) {
  const Architecture& architecture = model.architecture();
  if (shapes.empty() && architecture.is_fixed) return architecture.base;
  if (shapes.empty())
    invalid(
        "source has fixed shapes, but this network takes its own from each call; give save the option input_shapes");
  const Outline outline = outline_of(architecture);
  if (shapes.size() != outline.inputs.size())
    invalid("input_shapes has ", shapes.size(), " shapes, but the network has ", outline.inputs.size(), " inputs");
  std::vector<ConstView> arrays;
  for (std::vector<std::int64_t> extents : shapes) {
    const Outline::Array& input = outline.inputs[arrays.size()];
    const std::size_t sample_axis = input.sample_axis.value_or(0);
    if (sample_axis < extents.size() && extents[sample_axis] == free_extent) extents[sample_axis] = 1;
    if (extents.size() > max_rank || std::ranges::any_of(extents, [](std::int64_t extent) { return extent < 0; }))
      invalid("only the axis of samples can be -1 in input_shapes, but it has ", std::span(extents));
    arrays.emplace_back(nullptr, input.type, extents);
  }
  return architecture.specialize(arrays);
}

std::vector<codegen::Argument> arguments_of(const std::vector<TensorSpec>& specs,
                                            const std::vector<std::string>& names) {
  std::vector<codegen::Argument> arguments;
  for (const TensorSpec& spec : specs) {
    const std::string& name = names[arguments.size()];
    if (spec.values)
      unsupported("the values of the input ", Quoted{name}, " decide a shape, which source cannot change");
    if (!is_real(spec.type) && !is_index(spec.type)) unsupported("source cannot have arrays of ", spec.type);
    const DataType whole =
        spec.element_kind == ElementKind::int32 || spec.id_count > 0 ? DataType::int32 : DataType::int64;
    arguments.push_back({name, is_whole(spec.element_kind) ? whole : spec.type,
                         spec.element_kind == ElementKind::truths, spec.extents, spec.id_count});
  }
  return arguments;
}

codegen::Network network_of(const TrainableModel& net, const Specialization& shapes) {
  const Model& model = net.model;
  const Architecture& architecture = model.architecture();
  if (shapes.has_graphs)
    unsupported("a graph network cannot be written as source, since its samples have no fixed shape");
  if (shapes.draws)
    unsupported("a network that draws random numbers cannot be written as source; load it with random_inputs");
  codegen::Network network{.inputs = arguments_of(shapes.inputs, architecture.input_names),
                           .outputs = arguments_of(shapes.outputs, architecture.output_names),
                           .labels = [&](std::size_t layer) { return std::string(architecture.name_of_layer(layer)); }};
  network.graph = folded_graph(shapes, FoldCheck(model, shapes).passes(model));
  for (const Weight& weight : architecture.weights) network.weights.push_back(part_for(weight, model.values()));
  for (const Provenance& input : net.record.inputs) network.ranges.emplace_back(input.least, input.most);
  network.ranges.resize(shapes.inputs.size());
  return network;
}

/// The first line of a source, which shows whether the `rest` has been changed.
std::string stamp_of(std::string_view rest, bool is_c) {
  return Text::of(is_c ? "/*" : "!", " Written by neurtran, which replaces this file only while its checksum is ",
                  codegen::checksum_of(rest), is_c ? ". */\n" : ".\n")
      .str();
}

void require_own(const std::filesystem::path& path, bool is_c, bool holds_weights) {
  std::error_code error;
  if (is_stream(path) || !is_regular_file(path, error) || file_size(path, error) == 0) return;
  InputFile file(path);
  constexpr std::int64_t largest_source = 1 << 30;
  const std::string_view mark = codegen::Tables::file_mark;
  const std::string text = file.read(0, std::min(file.size(), holds_weights ? std::ssize(mark) : largest_source));
  const std::size_t rest = text.find('\n') + 1;
  if (holds_weights ? text == mark : text.substr(0, rest) == stamp_of(std::string_view(text).substr(rest), is_c))
    return;
  bad_file(
      Quoted{path.native()},
      " exists, and neurtran has not written it as it is, so it is not replaced; choose another name, or remove it");
}

}  // namespace

bool is_source_name(const std::filesystem::path& path) { return is_one_of(path.extension().native(), {".f90", ".c"}); }

void save_source(const std::filesystem::path& path, const TrainableModel& net,
                 const std::vector<std::vector<std::int64_t>>& shapes) {
  constexpr std::int64_t usual_stack = 2 << 20;
  const bool is_c = is_one_of(path.extension().native(), {".c"});
  const std::shared_ptr<const Specialization> specialization = specialization_of(net.model, shapes);
  const codegen::Module module = codegen::module_of(
      network_of(net, *specialization), is_c ? codegen::Dialect::c : codegen::Dialect::fortran, path.stem().native());
  const std::filesystem::path header = std::filesystem::path(path).replace_extension(".h");
  const std::filesystem::path weights = path.parent_path() / module.file_name;
  require_own(path, is_c, false);
  if (is_c) require_own(header, is_c, false);
  if (!module.file.empty()) require_own(weights, is_c, true);
  if (!module.file.empty()) write_atomically(weights, module.file);
  if (is_c) write_atomically(header, stamp_of(module.header, is_c) + module.header);
  write_atomically(path, stamp_of(module.source, is_c) + module.source);
  if (module.stack_bytes > usual_stack)
    warn("the procedures in ", Quoted{path.native()}, " need ", ceil_divide(module.stack_bytes, 1 << 20),
         " MiB of stack, so see to ulimit -s and OMP_STACKSIZE");
}

}  // namespace neurtran::io
