#include "io/checkpoint/checkpoint.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <map>
#include <utility>

#include "base/attributes.hpp"
#include "base/data_type.hpp"
#include "io/checkpoint/arrays.hpp"
#include "io/checkpoint/data_record.hpp"
#include "io/checkpoint/training.hpp"
#include "io/files.hpp"
#include "io/hdf5/hdf5.hpp"
#include "io/input_shapes.hpp"
#include "nn/layers/layer_kind.hpp"
#include "nn/layers/pooling_attributes.hpp"

namespace neurtran::io {
namespace {

using hdf5::Object;

constexpr std::int64_t format_version = 2;

constexpr std::array<AttributeRule, 13> header_rules{{{"format", AttributeRule::text},
                                                      {"format_version", AttributeRule::integer},
                                                      {"dtype", AttributeRule::text},
                                                      {"seed", AttributeRule::integer},
                                                      {"draws", AttributeRule::integer},
                                                      {"layer_count", AttributeRule::integer},
                                                      {"parameter_count", AttributeRule::integer},
                                                      {"loss", AttributeRule::text},
                                                      {"steps", AttributeRule::integer},
                                                      {"epochs", AttributeRule::integer},
                                                      {"has_training", AttributeRule::flag},
                                                      {"has_columns", AttributeRule::flag},
                                                      {"has_data", AttributeRule::flag}}};

void write_layers(const Object& root, const Model& model) {
  const Architecture& architecture = model.architecture();
  const Object layers = root.create_group("layers");
  const std::size_t digits = std::to_string(architecture.layers.size() - 1).size();
  auto weight = architecture.weights.begin();
  auto constant = architecture.constants.begin();
  for (std::size_t index = 0; index < architecture.layers.size(); ++index) {
    const std::string number = std::to_string(index);
    const Object group = layers.create_group(std::string(digits - number.size(), '0') + number);
    group.write_attributes({{"op_type", architecture.layers[index].op_type}});
    write_any_attributes(group, architecture.layers[index].attributes);
    for (; weight != architecture.weights.end() && weight->layer == index; ++weight) {
      write_array(group, weight->name, part_for(*weight, model.values()));
    }
    std::string names;
    for (; constant != architecture.constants.end() && constant->layer == index; ++constant) {
      write_array(group, constant->name, constant->values.view());
      names += (names.empty() ? "" : " ") + constant->name;
    }
    if (!names.empty()) group.write_attributes({{"constants", names}});
  }
}

/// The names of the layers' groups, in the order of their numbers.
std::map<std::uint64_t, std::string> numbered_children(const Object& layers) {
  std::map<std::uint64_t, std::string> names;
  for (const std::string& name : layers.child_names()) {
    std::uint64_t number = 0;
    const auto [end, error] = std::from_chars(name.data(), name.data() + name.size(), number);
    if (error != std::errc() || end != name.data() + name.size() || !names.emplace(number, name).second) {
      bad_file("each group in /layers must be named by a different number, which gives its place, but one is ",
               Quoted{name});
    }
  }
  if (names.size() > max_layers)
    unsupported("a network can have at most ", max_layers, " layers, but has ", names.size());
  return names;
}

struct Contents {
  std::vector<Layer> layers;
  StoredWeights weights;
};

Contents read_layers(const Object& root) {
  const Object layers = root.child("layers");
  Contents contents;
  for (const auto& entry : numbered_children(layers)) {
    const auto read = [&] {
      const Object group = layers.child(entry.second);
      if (!group.is_group()) bad_file("it must be a group");
      std::vector<std::string> children = group.child_names();
      Attributes attributes = read_any_attributes(group, children);
      auto& weights = contents.weights.emplace_back();
      for (const std::string& name : children)
        weights.emplace(name, read_array(group, name, attributes.contains("element_type")));
      for (const std::string_view name : read_words(attributes, "constants").value_or(ShortList<std::string_view>())) {
        if (!weights.contains(name)) bad_file("its dataset ", Quoted{name}, " is missing");
      }
      attributes.erase("constants");
      require_kernel_shape(
          contents.layers.emplace_back(Layer{take_text(attributes, "op_type"), std::move(attributes)}));
    };
    in_context(read, "/layers/", entry.second);
  }
  return contents;
}

/// Each name is an attribute that is called by its place, since a user's text must not become a name in the file.
void write_columns(const Object& group, const ColumnNames& columns) {
  group.write_attributes({{"count", std::ssize(columns)}});
  for (std::size_t i = 0; i < columns.size(); ++i) {
    Attributes names{{"count", std::ssize(columns[i])}};
    for (std::size_t place = 0; place < columns[i].size(); ++place) names[std::to_string(place)] = columns[i][place];
    group.create_group(std::to_string(i)).write_attributes(names);
  }
}

ColumnNames read_columns(const Object& group, std::size_t most) {
  const auto count_of = [](const Attributes& attributes) {
    return static_cast<std::size_t>(required(read_integer(attributes, "count"), "count"));
  };
  const std::size_t count = count_of(group.attributes());
  if (count > most) bad_file("they are for ", count, " arrays, but the network has ", most);
  ColumnNames columns(count);
  for (std::size_t i = 0; i < count; ++i) {
    Attributes names = group.child(std::to_string(i)).attributes();
    while (columns[i].size() < count_of(names))
      columns[i].push_back(take_text(names, std::to_string(columns[i].size())));
  }
  return columns;
}

/// A file that states a count must hold that many. This is what tells a checkpoint that has lost something from a
/// file that never had it.
void require_count(const Attributes& header, std::string_view name, std::int64_t found) {
  const std::int64_t stated = read_integer(header, name).value_or(found);
  if (stated != found)
    bad_file("a part of it is missing or was added: its ", name, " is ", stated, ", but it holds ", found);
}

void check_format(const Object& root, const Attributes& header) {
  const auto foreign = [] { bad_file("it is an HDF5 file, but not a neurtran checkpoint, which has a group /layers"); };
  if (!root.has_child("layers")) foreign();
  if (read_text(header, "format").value_or("neurtran") != "neurtran") foreign();
  const std::int64_t version = read_integer(header, "format_version").value_or(1);
  if (version < 1) foreign();
  if (version > format_version) {
    unsupported("it has format version ", version, ", but this release reads only up to ", format_version,
                "; upgrade neurtran");
  }
}

TrainableModel read_network(const Object& root, std::string_view title, const Overrides& overrides) {
  const Attributes stated = root.attributes();
  check_format(root, stated);
  const Text owner = Text::of("the root of ", Quoted{title});
  const Attributes header = normalize(without_notes(stated, header_rules, owner), header_rules, owner);

  Contents contents = read_layers(root);
  // In a file that neurtran has written, an unknown attribute is somebody's note. In one written by hand, it is
  // misspelt.
  for (Layer& layer : contents.layers) {
    if (const LayerKind* kind = find_layer_kind(layer.op_type); kind != nullptr && header.contains("parameter_count"))
      layer.attributes = without_notes(std::move(layer.attributes), kind->rules, Text::of("a layer ", kind->name));
  }
  require_count(header, "layer_count", std::ssize(contents.layers));
  declare_input_shapes(contents.layers, overrides.input_shapes);
  DataType stored_type = DataType::float32;
  bool has_weights = header.contains("parameter_count");
  for (const auto& weights : contents.weights) {
    for (const auto& [name, array] : weights) {
      if (is_real(array.view().type())) stored_type = std::max(stored_type, array.view().type());
    }
    has_weights = has_weights || !weights.empty();
  }
  if (!has_weights) contents.weights.clear();
  const DataType type = parse_type(read_text(header, "dtype").value_or(name_of(stored_type)));
  TrainableModel net{Model(std::move(contents.layers), overrides.type.value_or(type),
                           overrides.seed.value_or(read_integer(header, "seed").value_or(overrides.spare_seed)),
                           std::move(contents.weights)),
                     nullptr};
  net.model.set_draws(checked_product(1, read_integer(header, "draws").value_or(0)));
  require_count(header, "parameter_count", net.model.architecture().parameter_count);
  if (header.contains("loss") || root.has_child("optimizer")) {
    net.trainer = in_context([&] { return read_trainer(root, header, net.model); }, "the training state");
  }
  if (header.contains("has_columns")) {
    const Architecture& architecture = net.model.architecture();
    const auto read = [&] {
      net.input_columns = read_columns(root.child("columns/inputs"), architecture.input_names.size());
      net.output_columns = read_columns(root.child("columns/outputs"), architecture.output_names.size());
    };
    in_context(read, "the names of the columns");
  }
  if (header.contains("has_data"))
    net.record = in_context([&] { return read_record(root.child("data"), net.model.architecture()); }, "/data");
  return net;
}

void require_attributes_among(const Attributes& attributes, std::span<const AttributeRule> rules,
                              std::string_view path) {
  for (const auto& entry : attributes) {
    if (std::ranges::count(rules, entry.first, &AttributeRule::name) == 0)
      bad_file(path, " has the attribute ", Quoted{entry.first});
  }
}

void require_children_among(const Object& group, std::string_view path, std::initializer_list<std::string_view> own) {
  for (const std::string& name : group.child_names()) {
    if (std::ranges::count(own, name) == 0) bad_file("it has the object ", Quoted{std::string(path) + name});
  }
}

}  // namespace

FileImage checkpoint_image(const TrainableModel& net) {
  const Architecture& architecture = net.model.architecture();
  const hdf5::Session session;
  return Object::build_file([&](const Object& root) {
    root.write_attributes({{"format", "neurtran"},
                           {"format_version", format_version},
                           {"dtype", std::string(name_of(architecture.type))},
                           {"seed", net.model.seed()},
                           {"layer_count", std::ssize(architecture.layers)},
                           {"parameter_count", architecture.parameter_count}});
    if (net.model.draws() > 0) root.write_attributes({{"draws", net.model.draws()}});
    write_layers(root, net.model);
    if (net.trainer) write_trainer(root, *net.trainer);
    if (!net.record.inputs.empty() || !net.record.moments.empty()) {
      root.write_attributes({{"has_data", std::int64_t{1}}});
      write_record(root.create_group("data"), net.record);
    }
    if (net.input_columns.empty() && net.output_columns.empty()) return;
    root.write_attributes({{"has_columns", std::int64_t{1}}});
    const Object columns = root.create_group("columns");
    write_columns(columns.create_group("inputs"), net.input_columns);
    write_columns(columns.create_group("outputs"), net.output_columns);
  });
}

TrainableModel read_checkpoint(const std::filesystem::path& path, const Overrides& overrides) {
  const hdf5::Session session;
  return read_network(Object::open_file(path), path.native(), overrides);
}

TrainableModel read_checkpoint_image(std::string& bytes, const Overrides& overrides) {
  const hdf5::Session session;
  return read_network(Object::open_image(bytes), "a checkpoint", overrides);
}

void require_only_checkpoint(const std::filesystem::path& path) {
  const hdf5::Session session;
  const Object root = Object::open_file(path);
  const Attributes header = root.attributes();
  require_children_among(
      root, "/", {"layers", "optimizer", "training", "columns", header.contains("has_data") ? "data" : "layers"});
  check_format(root, header);
  require_attributes_among(header, header_rules, "/");
  const Object layers = root.child("layers");
  for (const auto& entry : numbered_children(layers)) {
    Attributes attributes = layers.child(entry.second).attributes();
    const LayerKind* const kind = find_layer_kind(read_text(attributes, "op_type").value_or(""));
    if (kind == nullptr) bad_file("/layers/", entry.second, " is no layer");
    for (const char* name : {"op_type", "constants", "long_attributes"}) attributes.erase(name);
    require_attributes_among(attributes, kind->rules, "/layers/" + entry.second);
  }
  if (root.has_child("training"))
    require_children_among(root.child("training"), "/training/", {"schedule", "state", "history"});
}

}  // namespace neurtran::io
