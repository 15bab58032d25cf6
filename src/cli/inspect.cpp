#include <algorithm>
#include <boost/json/src.hpp>
#include <cmath>
#include <iostream>

#include "cli/command.hpp"
#include "cli/fortran.hpp"

namespace neurtran::cli {
namespace {

namespace json = boost::json;

/// The least and the greatest value of a variable, or of a whole array, if any were seen.
std::optional<std::pair<double, double>> range_of(const Provenance& record, const Provenance::Variable* variable) {
  std::int64_t size = 0;
  for (const Provenance::Variable& one : record.variables) size += one.size();
  const bool is_part = variable != nullptr && record.variables.size() > 1;
  if (is_part && size != std::ssize(record.least)) return std::nullopt;
  std::pair range(HUGE_VAL, -HUGE_VAL);
  for (std::int64_t i = 0; i < (is_part ? variable->size() : std::ssize(record.least)); ++i) {
    const auto at = static_cast<std::size_t>(is_part ? variable->first + i * variable->step : i);
    range = {std::min(range.first, record.least.at(at)), std::max(range.second, record.most.at(at))};
  }
  return range.first <= range.second ? std::optional(range) : std::nullopt;
}

std::string provenance_text(const Outline::Array& array, const char* side) {
  const Provenance& record = array.trained_on;
  const auto range_text = [&](const Provenance::Variable* variable) {
    const auto range = range_of(record, variable);
    return range ? text_of(", from ", range->first, " to ", range->second) : "";
  };
  if (record.variables.empty() && range_text(nullptr).empty()) return {};
  std::string text =
      text_of("  ", side, " '", array.name, "'", record.variables.empty() ? range_text(nullptr) : ":", '\n');
  for (const Provenance::Variable& variable : record.variables) {
    std::string axes;
    for (std::size_t i = 0; i < variable.dimensions.size(); ++i) {
      const std::string& name = variable.dimensions[i];
      axes += text_of(i > 0 ? ", " : "", name,
                      variable.shape[i] < 0 ? (name.empty() ? "samples" : "")
                                            : text_of(name.empty() ? "" : " = ", variable.shape[i]));
    }
    text += text_of("    ", variable.name, '(', axes, ')', variable.units.empty() ? "" : " in ", variable.units,
                    range_text(&variable));
    if (record.variables.size() > 1) {
      text += variable.size() == 1 ? text_of(", at element ", variable.first)
                                   : text_of(", at elements ", variable.first, " to ",
                                             variable.first + (variable.size() - 1) * variable.step,
                                             variable.step > 1 ? text_of(" in steps of ", variable.step) : "");
    }
    text += '\n';
  }
  return text;
}

void show_text(const Network& network, const Outline& outline) {
  std::cout << network.summary();
  if (!outline.loss.empty())
    std::cout << "Trained for " << network.epochs() << " epochs and " << network.steps() << " updates\n";
  std::cout << "\nIn C, C++ and NumPy, as above:\n";
  for (const auto* side : {&outline.inputs, &outline.outputs}) {
    for (const Outline::Array& array : *side) {
      std::string shape = array.shape ? shape_text(*array.shape) : "(?)";
      std::size_t at = 0;
      for (std::size_t axis = 0; axis < array.sample_axis.value_or(0); ++axis) at = shape.find(',', at) + 1;
      if (array.sample_axis) shape.replace(shape.find('?', at), 1, array.counts);
      const auto layer = std::ranges::find(outline.layers, array.name, &Outline::Layer::name);
      std::cout << (side == &outline.inputs ? "  input  " : "  output ")
                << (layer == outline.layers.end() ? "?" : layer->label) << ": "
                << (array.is_logical ? "bool" : name_of(array.type)) << ' ' << shape << '\n';
    }
  }
  std::string trained_on;
  for (const Outline::Array& array : outline.inputs) trained_on += provenance_text(array, "input");
  for (const Outline::Array& array : outline.outputs) trained_on += provenance_text(array, "output");
  if (!trained_on.empty()) std::cout << "\nIt was trained on these, whose elements count from 0:\n" << trained_on;
  const FortranUse use = fortran_use(outline);
  std::cout << "\nIn Fortran the axes are reversed, and the arrays may be real32 or real64:\n";
  for (const std::string& declaration : use.declarations) std::cout << "  " << declaration << '\n';
  std::cout << "  " << use.call << '\n';
  if (!std::ranges::all_of(outline.inputs, [](const Outline::Array& input) { return input.shape.has_value(); }))
    std::cout << "\nThe file declares no shapes. To see the extents, give those of the inputs, as in "
                 "--input-shapes='-1,40 -1,1'.\n";
}

template <class T>
json::value or_null(const std::optional<T>& value) {
  return value ? json::value_from(*value) : nullptr;
}

json::value provenance_json(const Provenance& record) {
  if (record.variables.empty() && record.least.empty()) return nullptr;
  json::array variables;
  for (const Provenance::Variable& one : record.variables) {
    variables.push_back({{"name", one.name},
                         {"units", one.units},
                         {"dimensions", json::value_from(one.dimensions)},
                         {"shape", json::value_from(one.shape)},
                         {"first", one.first},
                         {"step", one.step}});
  }
  json::array least;
  json::array most;
  for (std::size_t i = 0; i < record.least.size(); ++i) {
    const bool is_seen = record.least[i] <= record.most[i];
    least.push_back(is_seen ? json::value(record.least[i]) : json::value());
    most.push_back(is_seen ? json::value(record.most[i]) : json::value());
  }
  return {{"variables", variables},
          {"sample_dims", json::value_from(record.sample_dims)},
          {"least", least},
          {"most", most}};
}

void show_json(const Network& network, const Outline& outline) {
  const FortranUse use = fortran_use(outline);
  auto declaration = use.declarations.begin();
  const auto listed = [&](const std::vector<Outline::Array>& arrays) {
    json::array entries;
    for (const Outline::Array& array : arrays) {
      entries.push_back({{"name", array.name},
                         {"dtype", array.is_logical ? "bool" : name_of(array.type)},
                         {"shape", or_null(array.shape)},
                         {"sample_axis", or_null(array.sample_axis)},
                         {"fortran", *declaration++},
                         {"trained_on", provenance_json(array.trained_on)}});
    }
    return entries;
  };
  json::array layers;
  for (const Outline::Layer& layer : outline.layers) {
    layers.push_back({{"name", layer.name},
                      {"kind", layer.kind},
                      {"activation", layer.activation},
                      {"inputs", json::value_from(layer.inputs)},
                      {"shape", or_null(layer.shape)},
                      {"parameters", layer.parameters},
                      {"frozen", layer.frozen}});
  }
  std::cout << json::object{{"dtype", name_of(outline.dtype)},
                            {"parameters", network.parameter_count()},
                            {"inputs", listed(outline.inputs)},
                            {"outputs", listed(outline.outputs)},
                            {"layers", layers},
                            {"unsupported", nullptr}}
            << '\n';
}

std::string dot_text(const std::string& text) {
  std::string escaped;
  for (const char letter : text)
    escaped += letter == '&'                     ? "&amp;"
               : letter == '"' || letter == '\\' ? std::string{'\\', letter}
                                                 : std::string{letter};
  return escaped;
}

void show_dot(const Outline& outline) {
  std::cout << "digraph model {\n  node [shape=box, style=rounded, fontname=\"sans-serif\"];\n";
  for (std::size_t i = 0; const Outline::Layer& layer : outline.layers) {
    std::cout << "  n" << i << " [label=\"" << dot_text(layer.label) << "\\n"
              << layer.kind << (layer.activation.empty() ? "" : ", ") << dot_text(layer.activation)
              << (layer.shape ? text_of("\\n", shape_text(*layer.shape)) : "")
              << (layer.parameters > 0 ? text_of("\\n", layer.parameters, " parameters") : "") << "\"];\n";
    for (const std::size_t input : layer.inputs) std::cout << "  n" << input << " -> n" << i << ";\n";
    ++i;
  }
  std::cout << "}\n";
}

/// Arrays without data.
std::vector<ConstView> arrays_of(const std::vector<std::vector<std::int64_t>>& shapes) {
  std::vector<ConstView> arrays;
  arrays.reserve(shapes.size());
  for (const std::vector<std::int64_t>& extents : shapes) arrays.emplace_back(nullptr, DataType::float32, extents);
  return arrays;
}

int inspect(const Arguments& arguments) {
  if (std::ranges::count_if(std::array{"json", "dot", "graph", "plan"},
                            [&](const char* form) { return arguments.has(form); }) > 1)
    throw UsageError("choose one of --json, --dot, --graph and --plan");
  try {
    const Network network = arguments.load(arguments.operands[0]);
    if (arguments.has("graph") || arguments.has("plan")) {
      std::cout << (arguments.has("graph") ? network.graph_listing()
                                           : network.plan_listing(arrays_of(arguments.shapes("shape"))));
      return 0;
    }
    const Outline outline = network.outline();
    arguments.has("json")  ? show_json(network, outline)
    : arguments.has("dot") ? show_dot(outline)
                           : show_text(network, outline);
    return 0;
  } catch (const Error& error) {
    if (arguments.has("json") && error.status() == Status::unsupported)
      std::cout << json::object{{"unsupported", error.what()}} << '\n';
    throw;
  }
}

}  // namespace

Command inspect_command() {
  return {"inspect",
          "Show a model's layers, and how to declare its arrays in Fortran",
          "MODEL",
          1,
          false,
          R"(If a model cannot be loaded, the error names all its unsupported operators.

Examples:
  neurtran inspect model.onnx
  neurtran inspect model.keras --dot | dot -Tsvg > model.svg
)",
          with_loading_options({{"json", nullptr, "print JSON"},
                                {"dot", nullptr, "print a picture, for Graphviz"},
                                {"graph", nullptr, "print the graph of primitive operations"},
                                {"plan", nullptr, "print the kernels that a prediction calls"},
                                {"shape", "SHAPES", "for --plan, a shape for each input, as in '1,3,64,64 1,5'"},
                                device_option}),
          inspect};
}

}  // namespace neurtran::cli
