#include "io/keras/import.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <map>
#include <utility>

#include "base/attributes.hpp"
#include "base/pages.hpp"
#include "io/files.hpp"
#include "io/keras/masks.hpp"
#include "io/keras/variables.hpp"

namespace neurtran::io::keras {
namespace {

bool is_wide_integer(std::string_view dtype) { return dtype == "int32" || dtype == "int64"; }

bool is_narrow_integer(std::string_view dtype) {
  return dtype == "int8" || dtype == "int16" || dtype == "bool" || dtype.starts_with("uint");
}

/// Whether all the numbers of its result are among those of its inputs, or zero.
bool only_selects(const Node& node) {
  const Json activation = node.config["activation"];
  if (node.kind == "Activation") return activation.is_text() && is_one_of(activation.text(), {"linear", "relu"});
  if (node.kind == "UpSamplingND") return node.config["interpolation"].text_or("nearest") == "nearest";
  return is_one_of(node.kind, {"Identity", "Flatten", "Reshape", "Permute", "RepeatVector", "ZeroPaddingND",
                               "CroppingND", "Concatenate", "Maximum", "Minimum", "MaxPoolingND", "GlobalMaxPoolingND",
                               "op getitem", "op concat", "op concatenate"});
}

bool is_sum_or_product(const Node& node) { return is_one_of(node.kind, {"Add", "Subtract", "Multiply"}); }

/// Keras 3 truncates the inputs of a layer whose `dtype` is one of integers. Keras 2 casts only within some layers.
bool can_have_integers(const Node& node, std::string_view dtype, const Release& release) {
  if (node.kind == "InputLayer" || node.is_operation()) return true;
  if (release.is_keras_3()) return is_wide_integer(dtype) && (only_selects(node) || is_sum_or_product(node));
  return node.kind == "Embedding" ||
         (variable_count(node).trainable == 0 && !node.kind.ends_with("Normalization") && node.kind != "Rescaling");
}

/// One pass over the whole tree, before anything is built.
class Survey {
 public:
  Survey(Node& root, Network& network) : network_(network) {
    visit(root, std::string(root.config["name"].text_or("model")), 1);
    if (refused_.empty()) return;
    Text list;
    for (const auto& [what, names] : refused_) {
      list << (list.str().empty() ? "" : "; ") << what << ", in";
      for (const std::string& name : std::span(names).first(std::min<std::size_t>(names.size(), 5)))
        list << " " << Quoted{name};
      if (names.size() > 5) list << " and " << names.size() - 5 << " more";
    }
    unsupported("these are not supported: ", list, ". Use Keras's own layers, or export the model to ONNX");
  }

  DataType type = DataType::float32;

 private:
  void visit(Node& node, const std::string& name, std::int64_t uses) {
    node.uses += uses;
    const auto refuse = [&](const auto&... what) { refused_[Text::of(what...).str()].push_back(name); };
    if (!node.is_model() && node.kind != "InputLayer" && find_rule(node) == nullptr && !is_known_operation(node))
      return refuse(node.is_custom ? "the author's own " : "", Quoted{node.class_name});
    for (const std::string_view key : {"activation", "recurrent_activation"}) {
      const std::string unknown = unknown_activation(node.config[key], network_.release);
      if (!unknown.empty()) refuse(unknown);
    }
    if (const std::string unknown =
            node.is_model() || node.is_operation() ? "" : unknown_setting(node.kind, node.config);
        !unknown.empty())
      refuse(unknown);
    const std::string_view dtype = type_name(node.config);
    if (dtype == "float64" && node.kind != "InputLayer") type = DataType::float64;
    const bool is_integer = is_wide_integer(dtype) || is_narrow_integer(dtype);
    if (dtype.find("_from_") != std::string_view::npos || dtype.starts_with("complex") || dtype == "string" ||
        (is_integer && !can_have_integers(node, dtype, network_.release)))
      refuse("the dtype ", Quoted{dtype});
    if (const Json format = node.config["data_format"]; format.is_text())
      (format.text() == "channels_first" ? network_.has_channels_first : network_.has_channels_last) = true;
    for (const Member& member : node.members) {
      visit(*member.node, member.name.empty() ? name : member.name,
            uses * std::max<std::int64_t>(1, std::ssize(member.invocations)));
    }
  }

  Network& network_;
  std::map<std::string, std::vector<std::string>> refused_;
};

/// What a model's `input` layer makes of the tensor that it is given.
Tensor entered(const Call& call, const Member& input, Tensor given) {
  const std::string_view dtype = type_name(input.node->config);
  if (is_narrow_integer(dtype) && !given.is_narrow)
    unsupported("its input ", Quoted{input.name}, " casts to ", Quoted{dtype});
  if (is_wide_integer(dtype)) return call.truncated(given);
  given.is_narrow = is_narrow_integer(dtype);
  return given;
}

/// The arguments of a functional model in the order of its inputs. Those from a dictionary go by the keys of the inputs
/// or, if the model has no such keys, by their names. Where those are not all there, Keras goes by the order.
Tensors paired_with_inputs(const Call& call) {
  const std::vector<Reference>& inputs = call.node.inputs;
  const bool has_keys = std::ranges::any_of(inputs, [](const Reference& input) { return !input.path.empty(); });
  std::multimap<std::string_view, Tensor> left;
  for (const Tensor& given : call.inputs) left.emplace(given.path, given);
  Tensors paired;
  for (const Reference& input : inputs) {
    const auto [first, last] = left.equal_range(has_keys ? input.path : "/" + input.layer);
    if (first == last) return call.inputs;
    paired.push_back(left.extract(first).mapped());
  }
  return paired;
}

/// Runs the calls of a functional model in the order of its layers, each as soon as its arguments are there.
class Flow {
 public:
  explicit Flow(const Call& call) : call_(call) {
    const Node& model = call.node;
    const Tensors inputs = paired_with_inputs(call);
    if (inputs.size() != model.inputs.size())
      bad_file("it takes ", model.inputs.size(), " inputs, but gets ", inputs.size());
    for (std::size_t i = 0; i < model.inputs.size(); ++i) results_[{model.inputs[i].layer, 0}] = {inputs[i]};
    for (const Member& member : model.members) {
      if (const auto given = results_.find({member.name, 0});
          given != results_.end() && member.node->kind == "InputLayer") {
        check_input(member, given->second[0]);
        given->second[0] = entered(call, member, given->second[0]);
      }
      for (std::size_t number = 0; number < member.invocations.size(); ++number) {
        for (ready_.push_back({&member, number}); !ready_.empty(); ready_.pop_front()) attempt(ready_.front());
      }
    }
  }

  [[nodiscard]] Tensor at(const Reference& reference) const {
    const auto found = results_.find({reference.layer, reference.call});
    if (found == results_.end() || reference.result < 0 || reference.result >= std::ssize(found->second))
      bad_file("the result of ", Quoted{reference.layer},
               " is used, but cannot be computed: a layer is missing, or they form a cycle");
    Tensor result = found->second[static_cast<std::size_t>(reference.result)];
    result.path = reference.path;
    return result;
  }

 private:
  using Key = std::pair<std::string_view, std::int64_t>;

  struct Job {
    const Member* member;
    std::size_t number;
    std::size_t present = 0;  ///< Of its arguments.
  };

  /// Keras would add or drop a last axis of extent 1.
  static void check_input(const Member& input, Tensor given) {
    const Json shape = unwrapped(input.node->built_for);
    if (shape.is_list() && std::ssize(shape.items()) != given.rank)
      unsupported("its input ", Quoted{input.name}, " has ", shape.items().size(), " axes, but gets ", given.rank);
  }

  void attempt(Job job) {
    const Invocation& invocation = job.member->invocations[job.number];
    for (; job.present < invocation.arguments.size(); ++job.present) {
      const std::optional<Reference>& tensor = invocation.arguments[job.present].tensor;
      if (tensor && !results_.contains({tensor->layer, tensor->call}))
        return waiting_[{tensor->layer, tensor->call}].push_back(job);
    }
    Tensors inputs;
    for (const Argument& argument : invocation.arguments) {
      if (argument.tensor) inputs.push_back(at(*argument.tensor));
    }
    const Key key(job.member->name, job.number);
    if (!results_.emplace(key, convert_member(call_, *job.member, inputs, &invocation)).second)
      bad_file("two layers have the name ", Quoted{job.member->name});
    if (const auto entry = waiting_.extract(key)) std::ranges::copy(entry.mapped(), std::back_inserter(ready_));
  }

  const Call& call_;
  std::map<Key, Tensors> results_;
  std::map<Key, std::vector<Job>> waiting_;
  std::deque<Job> ready_;
};

Tensors convert_model(const Call& call) {
  Tensors results;
  if (call.node.kind == "Functional") {
    const Flow flow(call);
    for (const Reference& output : call.node.outputs) results.push_back(flow.at(output));
    return results;
  }
  results = call.inputs;
  for (const Member& member : call.node.members) {
    if (member.node->kind != "InputLayer") {
      results = convert_member(call, member, results);
    } else if (results.size() == 1) {
      results[0] = entered(call, member, results[0]);
    }
  }
  return results;
}

void refuse_options(const Call& call) {
  for (const Json& option : call.invocation->options) {
    if (option.key() == "training" && option.flag_or(false))
      unsupported("it is called with training=True, so it would differ from call to call");
    const bool is_of_attention = call.node.kind.ends_with("Attention") &&
                                 is_one_of(option.key(), {"use_causal_mask", "return_attention_scores"});
    if (option.key() != "training" && !is_of_attention && !call.node.has_heads())
      unsupported("it is called with the argument ", Quoted{option.key()});
  }
}

/// Up to 3.15, Keras 3 overrides this argument in training, and writes it by itself for dropouts and recurrent layers.
bool is_called_for_inference(const Call& call) {
  const Release& release = call.release();
  if (release.is_keras_3() &&
      (release.is_known_exactly() ? !release.is_at_least(3, 16)
                                  : !call.node.is_model() && call.node.kind != "BatchNormalization"))
    return false;
  return std::ranges::count(call.invocation->options, "training", &Json::key) > 0;
}

/// Whether Keras computes the result in a type of few bits, where it may wrap around.
bool may_wrap_around(const Call& call) {
  if (!std::ranges::all_of(call.inputs, &Tensor::is_narrow)) return false;
  if (is_sum_or_product(call.node) || is_one_of(call.node.kind, {"Average", "Dot"})) return true;
  const auto is_fraction = [](const Argument& one) {
    const Json constant = unwrapped(one.constant);
    return constant.is_number() && constant.real() != std::trunc(constant.real());
  };
  return is_one_of(call.node.kind,
                   {"op add", "op subtract", "op multiply", "op power", "op pow", "op square", "op negative"}) &&
         call.invocation != nullptr && std::ranges::none_of(call.invocation->arguments, is_fraction);
}

Tensors convert_layer(Call& call) {
  const Node& node = call.node;
  if (is_arithmetic_operation(node) && std::ranges::any_of(call.inputs, &Tensor::is_integer))
    unsupported("it computes with integers");
  if (may_wrap_around(call)) unsupported("it computes with integers that may wrap around; cast its inputs to float32");
  const bool truncates = call.release().is_keras_3() && is_wide_integer(type_name(node.config)) &&
                         node.kind != "op cast" && call["autocast"].flag_or(true);
  for (Tensor& input : call.inputs) {
    if (truncates) input = call.truncated(input);
    if (node.kind != "Embedding") input = call.as_real(input);
  }
  Tensors results =
      node.is_operation() ? convert_operation(call) : with_activity_penalty(call, find_rule(node)->convert(call));
  propagate_mask(call, results);
  return results;
}

/// An input of the whole model: what knows its shape, and its name.
struct Entrance {
  const Node* node;
  std::string name;
};

std::vector<Entrance> entrances_of(const Node& model) {
  std::vector<Entrance> entrances;
  if (model.kind == "Sequential" && !model.members.empty()) {
    const Member& first = model.members[0];
    if (first.node->is_model()) entrances = entrances_of(*first.node);
    if (!first.node->is_model())
      entrances = {{first.node.get(), first.node->kind == "InputLayer" ? first.name : first.name + "_input"}};
    if (entrances.size() == 1 && entrances[0].node->built_for.is_null()) entrances[0].node = &model;
  }
  for (const Reference& input : model.inputs) {
    const auto found = std::ranges::find(model.members, input.layer, &Member::name);
    if (found == model.members.end()) bad_file("the input ", Quoted{input.layer}, " is missing");
    entrances.push_back({found->node.get(), input.key.empty() ? input.layer : input.key});
    if (entrances.size() > max_inputs_and_outputs)
      unsupported("a network can have at most ", max_inputs_and_outputs, " inputs");
  }
  if (entrances.empty()) bad_file("the model has no layers");
  return entrances;
}

Tensor add_input(Network& network, const Entrance& entrance) {
  const Json shape = unwrapped(entrance.node->built_for);
  if (!shape.is_list() || shape.items().empty())
    unsupported("the shape of the input ", Quoted{entrance.name},
                " is not in the file; start the model with keras.Input");
  Integers extents;
  for (const Json& extent : shape.items()) extents.push_back(extent.integer_or(-1));
  extents.erase(extents.begin());
  Attributes attributes{{"shape", extents}, {"layout", "channels_last"}};
  const std::string_view dtype = type_name(entrance.node->config);
  const bool is_integer = is_wide_integer(dtype);
  if (is_integer) attributes["element_type"] = std::int64_t{7};
  Tensor x = Call{network, *entrance.node, entrance.name}.add("Input", {}, attributes, std::ssize(extents) + 1);
  x.is_integer = is_integer;
  x.is_narrow = is_narrow_integer(dtype);
  return x;
}

void add_outputs(const Call& model, const Tensors& results) {
  const Node& root = model.node;
  std::map<std::string, std::int64_t> counts;
  for (std::size_t i = 0; i < results.size(); ++i) {
    std::string name = root.outputs.empty() ? root.members.back().name : root.outputs[i].key;
    if (const std::string_view path = results[i].path; root.outputs.empty() && !path.empty())
      name = path.substr(path.rfind('/') + 1);
    if (name.empty() && !root.outputs.empty()) name = root.outputs[i].layer;
    if (const std::int64_t earlier = counts[name]++; earlier > 0) name.append("_").append(std::to_string(earlier));
    static_cast<void>(model.add("Output", {model.as_real(results[i])}, {{"name", name}}));
  }
}

/// For a layer whose only call has its own copies of them.
void release_variables(Node& node, Network& network) {
  for (Array& variable : std::exchange(node.variables, {})) {
    network.shared.erase(variable.data());
    discard_pages(variable);
  }
}

}  // namespace

Tensors convert_member(const Call& call, const Member& member, const Tensors& inputs, const Invocation* invocation) {
  const Node& node = *member.node;
  const std::string name =
      call.name.empty() || member.name.empty() ? call.name + member.name : call.name + "/" + member.name;
  Call inner = call.inner(node, name, inputs);
  inner.invocation = invocation;
  for (Tensor& input : inner.inputs) input = call.network.unmasked.contains(input.layer) ? input.with_mask({}) : input;
  const auto convert = [&] {
    if (inputs.empty() || node.kind == "InputLayer") bad_file("it has no input, or is one in the wrong place");
    if (invocation != nullptr && !node.is_operation()) {
      refuse_options(inner);
      if (!node.has_heads()) attach_stated_masks(inner);
      inner.is_inference = inner.is_inference || is_called_for_inference(inner);
    }
    if (node.is_model()) return convert_model(inner);
    Tensors results = convert_layer(inner);
    for (Tensor& result : results)
      result.is_narrow = only_selects(node) && std::ranges::all_of(inputs, &Tensor::is_narrow);
    if (node.uses == 1) release_variables(*member.node, call.network);
    return results;
  };
  return member.name.empty() ? convert() : in_context(convert, "layer ", Quoted{member.name});
}

Model import_model(File file, const Overrides& overrides) {
  Network network{Release(file.version, file.weights.backend)};
  const std::shared_ptr<Node> root = parse_node(file.architecture, network.release);
  if (!root->is_model()) {
    unsupported("the model is the author's own ", Quoted{root->class_name},
                ", whose computation is Python code that the file does not hold; save it as a plain Sequential or "
                "functional model, or export it to ONNX");
  }
  network.is_frozen = root->is_frozen;
  const DataType type = Survey(*root, network).type;
  assign_variables(*root, file.weights, network.release.is_keras_3());
  Call model{network, *root, "", root->is_frozen};
  for (const Entrance& entrance : entrances_of(*root)) model.inputs.push_back(add_input(network, entrance));
  add_outputs(model, convert_model(model));
  return {std::move(network.layers), overrides.type.value_or(type), overrides.seed.value_or(0),
          std::move(network.stored)};
}

}  // namespace neurtran::io::keras
