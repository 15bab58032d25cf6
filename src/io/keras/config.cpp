#include "io/keras/config.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "base/attributes.hpp"
#include "io/files.hpp"
#include "io/keras/file.hpp"
#include "nn/build/architecture.hpp"

namespace neurtran::io::keras {
namespace {

constexpr std::int64_t max_setting = std::int64_t{1} << 30;

bool has_class(const Json& value, std::string_view name) {
  return value["class_name"].is_text() && value["class_name"].text() == name;
}

std::int64_t small_integer(const Json& value) {
  const std::int64_t number = value.integer();
  if (number < -max_setting || number > max_setting) bad_file(Quoted{value.key()}, " cannot be ", number);
  return number;
}

/// Keras writes a tensor as [layer, call, result]. Keras 2 adds the keyword arguments of the call that takes it.
std::vector<Json> tensor_parts(const Json& value) {
  const Json list = has_class(value, "__keras_tensor__") ? value["config"]["keras_history"] : value;
  std::vector<Json> parts = list.is_list() ? list.items() : std::vector<Json>();
  if (parts.size() < 3 || parts.size() > 4 || !parts[0].is_text() || !parts[1].is_number()) parts.clear();
  return parts;
}

/// Appends the tensors within `value`, in the order in which Keras flattens. Tells whether there are any.
bool flatten(const Json& wrapped, std::vector<Argument>& arguments, Json& keywords, const std::string& key = "",
             const std::string& path = "") {
  const Json value = unwrapped(wrapped);
  if (const std::vector<Json> parts = tensor_parts(value); !parts.empty()) {
    if (parts.size() == 4) keywords = parts[3];
    if (parts[0].text() == "_CONSTANT_VALUE") {
      arguments.push_back({.constant = parts[2]});
    } else {
      arguments.push_back(
          {Reference{std::string(parts[0].text()), small_integer(parts[1]), small_integer(parts[2]), key, path}});
    }
    return true;
  }
  if (!value.is_list() && !value.is_object()) return false;
  bool has_tensors = false;
  for (const Json& item : value.is_list() ? value.items() : value.members()) {
    has_tensors = (value.is_list() ? flatten(item, arguments, keywords, key, path)
                                   : flatten(item, arguments, keywords, item.key(), path + "/" + item.key())) ||
                  has_tensors;
  }
  return has_tensors;
}

bool is_none(const Json& wrapped) {
  const Json value = unwrapped(wrapped);
  return value.is_null() || (value.is_list() && std::ranges::all_of(value.items(), is_none));
}

/// Keras 3 passes a dictionary of empty masks along with one of tensors.
bool is_empty_mask(const Json& option) {
  if (is_none(option)) return true;
  if (!option.is_list() && !option.is_object()) return false;
  return std::ranges::all_of(option.is_list() ? option.items() : option.members(), is_empty_mask);
}

/// Appends the tensors in one argument of a call. Tells whether there are any.
bool add_argument(const Json& given, const std::string& keyword, std::size_t position,
                  std::vector<Argument>& arguments) {
  const Json value = unwrapped(given);
  const std::size_t first = arguments.size();
  bool has_constants = false;
  std::ptrdiff_t item = 0;
  for (const Json& part : value.is_list() && tensor_parts(value).empty() ? value.items() : std::vector{value}) {
    const std::size_t before = arguments.size();
    if (Json none; !flatten(part, arguments, none)) has_constants = has_constants || !is_none(part);
    for (Argument& argument : std::span(arguments).subspan(before)) argument.item = item;
    ++item;
  }
  for (Argument& argument : std::span(arguments).subspan(first)) {
    argument.keyword = keyword;
    argument.position = position;
    argument.is_among_constants = has_constants;
  }
  return arguments.size() > first;
}

Invocation parse_invocation(const Json& node) {
  Invocation invocation;
  std::vector<Argument>& arguments = invocation.arguments;
  Json keywords = node["kwargs"];
  if (!keywords.is_object()) {
    flatten(node, arguments, keywords);
  } else {
    for (std::size_t position = 0; const Json& value : unwrapped(node["args"]).items()) {
      if (!add_argument(value, "", position, arguments) && !is_none(value))
        arguments.push_back({.constant = value, .position = position});
      ++position;
    }
  }
  for (const Json& value : keywords.is_object() ? keywords.members() : std::vector<Json>()) {
    if (!add_argument(value, value.key(), 0, arguments) && value.key() != "name" && !is_empty_mask(value))
      invocation.options.push_back(value);
  }
  std::ranges::stable_partition(arguments, [](const Argument& one) { return one.keyword != "initial_state"; });
  return invocation;
}

std::vector<Reference> parse_value_infos(const Json& value) {
  std::vector<Argument> arguments;
  Json none;
  flatten(value, arguments, none);
  std::vector<Reference> references;
  for (const Argument& argument : arguments) {
    if (argument.tensor) references.push_back(*argument.tensor);
  }
  if (references.empty()) bad_file(Quoted{value.key()}, " is missing");
  return references;
}

/// Some releases count the call that built a nested model, which the file does not list, and others do not. Each
/// listed call has a use, so the highest number tells.
void number_calls_from_zero(Node& model, bool is_keras_3) {
  std::map<std::string_view, std::vector<Reference*>> references;
  std::map<std::string_view, std::vector<Reference*>> outputs;
  for (Member& member : model.members) {
    for (Invocation& invocation : member.invocations) {
      for (Argument& argument : invocation.arguments) {
        if (argument.tensor) references[argument.tensor->layer].push_back(&*argument.tensor);
      }
    }
  }
  for (Reference& output : model.outputs) (is_keras_3 ? outputs : references)[output.layer].push_back(&output);
  for (const Member& member : model.members) {
    if (!member.node->is_model()) continue;
    const std::int64_t calls = std::ssize(member.invocations);
    const auto counts_one_more = [&](const Reference* one) { return one->call == calls; };
    const std::int64_t skipped = std::ranges::any_of(references[member.name], counts_one_more) ? 1 : 0;
    std::set<std::int64_t> used;
    for (Reference* one : references[member.name]) used.insert(one->call -= skipped);
    for (Reference* one : outputs[member.name]) used.insert(one->call -= member.node->kind == "Functional" ? 1 : 0);
    if (calls > 1 && std::ssize(used) != calls)
      unsupported("cannot tell which call of the nested model ", Quoted{member.name}, " each of its uses means");
  }
}

/// Many authors have called a layer of their own so. Keras's always writes these settings.
bool lacks_settings_of_attention(const Node& node) {
  if (node.class_name == "MultiHeadAttention") return !node.config.contains("attention_axes");
  return is_one_of(node.class_name, {"Attention", "AdditiveAttention"}) && !node.config.contains("use_scale");
}

/// In an .h5 file of Keras 3, nothing else tells the operation Add from the layer.
bool has_settings_of_operation(const Node& node) {
  const bool has_dtype = is_one_of(
      node.class_name, {"Cast", "ConvertToTensor", "OneHot", "ZerosLike", "OnesLike", "Cumsum", "Cumprod", "Prod"});
  return node.config["trainable"].is_null() && (has_dtype || node.config["dtype"].is_null());
}

void classify(Node& node, const Json& serialized, const Release& release) {
  node.kind = node.class_name == "Model" ? "Functional" : node.class_name;
  node.is_custom = !release.is_built_in(serialized, node.class_name) || lacks_settings_of_attention(node);
  if (node.is_custom || (node.kind == "Functional" && node.config["input_layers"].is_null())) {
    node.kind.clear();
  } else if (node.kind == "TFOpLambda" || node.kind == "SlicingOpLambda") {
    const std::string_view function = node.config["function"].text();
    node.class_name = std::string("tf.").append(function);
    const std::size_t dot = function.rfind('.');
    if (dot == std::string_view::npos ||
        is_one_of(function.substr(0, dot), {"math", "nn", "linalg", "compat.v1", "__operators__"}))
      node.kind = "op " + bare_word(function.substr(dot + 1));
  } else if (release.is_keras_3() && has_settings_of_operation(node) && node.kind != "InputLayer" && !node.is_model()) {
    node.kind = "op " + bare_word(node.class_name);
  } else if (const std::size_t digit = node.kind.find_first_of("123"); digit != std::string::npos) {
    node.spatial_rank = static_cast<std::size_t>(node.kind[digit] - '0');
    node.kind[digit] = 'N';
  }
  if (node.spatial_rank == 0 && node.kind.find("ND") != std::string::npos) node.kind.clear();
}

class Parser {
 public:
  explicit Parser(const Release& release) : release_(release) {}

  std::shared_ptr<Node> parse(const Json& serialized) {
    auto node = std::make_shared<Node>();
    node->class_name = serialized["class_name"].text();
    node->config = serialized["config"];
    node->is_frozen = !node->config["trainable"].flag_or(true);
    node->built_for = node->config["batch_shape"]
                          .otherwise(node->config["batch_input_shape"])
                          .otherwise(node->config["build_input_shape"])
                          .otherwise(serialized["build_config"]["input_shape"]);
    classify(*node, serialized, release_);
    parse_members(*node);
    node->size += std::ssize(node->outputs);
    for (const Member& member : node->members) {
      node->size += member.node->size * std::max<std::int64_t>(1, std::ssize(member.invocations));
      for (const Invocation& one : member.invocations)
        node->size += std::max<std::int64_t>(0, std::ssize(one.arguments) - 2);
      node->depth = std::max(node->depth, member.node->depth + 1);
      if (std::cmp_greater(node->size, max_layers))
        unsupported("a network can have at most ", max_layers, " layers, counting each call of one");
    }
    if (node->depth > max_nesting) unsupported("its models are nested more than ", max_nesting, " deep");
    return node;
  }

 private:
  void parse_members(Node& node) {
    const Json& config = node.config;
    if (node.is_model()) {
      for (const Json& layer : (config.is_list() ? config : config["layers"]).items())
        node.members.push_back(parse_member(layer));
    } else if (node.kind == "TimeDistributed" || node.kind == "Bidirectional") {
      node.members.push_back({parse(config["layer"])});
    } else if (node.kind == "RNN") {
      node.members.push_back(parse_cell(config["cell"]));
    } else if (node.kind == "StackedRNNCells") {
      for (const Json& cell : config["cells"].items()) node.members.push_back(parse_cell(cell));
    }
    if (node.kind == "Bidirectional") {
      const Json backward = config["backward_layer"];
      // The layer within is parsed twice, which would double the work at each level of a nest.
      if (!is_one_of(node.members[0].node->kind, {"LSTM", "GRU", "SimpleRNN", "RNN", ""}))
        bad_file(node.members[0].node->class_name, " is not recurrent");
      node.members.push_back({parse(backward.otherwise(config["layer"]))});
      node.members[1].node->is_turned = backward.is_null();
    }
    if (node.kind == "Functional") {
      node.inputs = parse_value_infos(config["input_layers"]);
      node.outputs = parse_value_infos(config["output_layers"]);
      number_calls_from_zero(node, release_.is_keras_3());
    }
  }

  Member parse_cell(const Json& cell) {
    Member member{parse(cell)};
    if (!member.node->members.empty() && member.node->kind != "StackedRNNCells")
      unsupported("the cell of an RNN cannot be a ", member.node->class_name);
    return member;
  }

  Member parse_member(const Json& layer) {
    Member member{.name = std::string(layer["name"].otherwise(layer["config"]["name"]).text_or("layer"))};
    if (const Json id = layer["shared_object_id"]; !id.is_null()) {
      const std::pair key(id.integer(), member.name);
      const auto found = shared_.find(key);
      member.node = found != shared_.end() ? found->second : shared_.emplace(key, parse(layer)).first->second;
    } else {
      member.node = parse(layer);
    }
    if (const Json nodes = layer["inbound_nodes"]; !nodes.is_null()) {
      for (const Json& node : nodes.items()) member.invocations.push_back(parse_invocation(node));
    }
    return member;
  }

  const Release& release_;
  std::map<std::pair<std::int64_t, std::string>, std::shared_ptr<Node>> shared_;
};

void collect_numbers(const Json& wrapped, std::size_t axis, Extents& extents, std::vector<double>& numbers) {
  const Json value = unwrapped(wrapped);
  const std::vector<Json> items = value.is_list() ? value.items() : std::vector<Json>();
  if (value.is_list() && axis == extents.size() && axis < max_rank && numbers.empty())
    extents.push_back(std::ssize(items));
  if (value.is_list() ? items.empty() || axis >= extents.size() || extents[axis] != std::ssize(items)
                      : axis != extents.size())
    bad_file(Quoted{value.key()}, " must be a rectangular array of numbers");
  if (!value.is_list()) numbers.push_back(value.is_flag() ? (value.flag_or(false) ? 1 : 0) : value.real());
  for (const Json& item : items) collect_numbers(item, axis + 1, extents, numbers);
}

}  // namespace

std::shared_ptr<Node> parse_node(const Json& serialized, const Release& release) {
  return Parser(release).parse(serialized);
}

std::string_view type_name(const Json& config) {
  const Json type = config["dtype"];
  return (type.is_object() ? type["config"]["name"] : type).text_or("float32");
}

Json unwrapped(const Json& value) {
  if (value["type"].is_text() && value.contains("value")) return value["value"];
  if (!has_class(value, "__tuple__") && !has_class(value, "__numpy__") && !has_class(value, "__tensor__") &&
      !has_class(value, "TensorShape"))
    return value;
  return value["items"].otherwise(value["config"]["value"]).otherwise(value["config"]);
}

Integers integers_of(const Json& value) {
  const Json list = unwrapped(value);
  Integers integers;
  for (const Json& item : list.is_list() ? list.items() : std::vector{list})
    integers.push_back(small_integer(unwrapped(item)));
  return integers;
}

Array array_of(const Json& value) {
  Extents extents;
  std::vector<double> numbers;
  collect_numbers(value, 0, extents, numbers);
  Array array(DataType::float64, span_of(extents));
  std::ranges::copy(numbers, static_cast<double*>(array.view().mutable_data()));
  return array;
}

}  // namespace neurtran::io::keras
