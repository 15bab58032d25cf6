#include "io/weights/wanted.hpp"

#include <algorithm>
#include <array>

#include "nn/layers/layer_kind.hpp"
#include "nn/layers/table.hpp"
#include "nn/model/unsettled.hpp"
#include "nn/model/weight_names.hpp"

namespace neurtran::io::weights {
namespace {

using LayerArrays = StoredWeights::value_type;

Wanted whole(std::string name, Array& array) {
  return {{std::move(name)}, array.extents(), {{&array, 0, 0, array.view().size()}}};
}

/// What PyTorch's modules call an operand of a plain layer. It is empty if they have no such array.
std::string_view torch_name_of(const TypedLayer& layer, std::string_view operand) {
  if (operand == "input_mean") return "running_mean";
  if (operand == "input_var") return "running_var";
  if (layer.as<layers::Recurrent>() != nullptr || layer.as<layers::Recurrence>() != nullptr) return "";
  if (layer.as<layers::Gemm>() != nullptr || layer.as<layers::MatMul>() != nullptr)
    return operand == "B" ? "weight" : operand == "C" ? "bias" : "";
  return operand == "B" ? "bias" : is_one_of(operand, {"W", "scale", "slope", "data"}) ? "weight" : "";
}

/// Whether a product takes the array of this layer as (inputs, outputs), which is not how PyTorch's layers hold it.
bool has_inputs_first(const Architecture& architecture, std::size_t index) {
  const auto multiplies_so = [](const TypedLayer& layer) {
    const auto* const gemm = layer.as<layers::Gemm>();
    return gemm != nullptr ? !gemm->trans_b : layer.as<layers::MatMul>() != nullptr;
  };
  if (architecture.layer(index).as<layers::Constant>() == nullptr) return multiplies_so(architecture.layer(index));
  return std::ranges::any_of(architecture.typed, [&](const std::unique_ptr<TypedLayer>& user) {
    return user->sources.size() > 1 && std::cmp_equal(user->sources[1], index) && multiplies_so(*user);
  });
}

Wanted::Kind kind_of(const TypedLayer& layer, const Weight& weight) {
  if (weight.is_statistic && weight.name == "input_var") return Wanted::variance;
  if (weight.is_statistic && weight.name == "deviation") return Wanted::deviation;
  if (layer.as<layers::Embedding>() != nullptr) return Wanted::table;
  return layer.kind->has(LayerKind::makes_field) && weight.name == "W" ? Wanted::kernel : Wanted::weight;
}

Form own_form(const Architecture& architecture, std::size_t index, LayerArrays& arrays) {
  const TypedLayer& layer = architecture.layer(index);
  const std::string name(architecture.name_of_layer(index));
  const auto* const constant = layer.as<layers::Constant>();
  Form form;
  for (const Weight& weight : std::ranges::equal_range(architecture.weights, index, {}, &Weight::layer)) {
    if (weight.name == "fitted") continue;
    Wanted& wanted = form.emplace_back(whole(full_name(architecture, weight), arrays.at(weight.name)));
    const std::string_view usual = constant != nullptr ? "" : torch_name_of(layer, weight.name);
    if (!usual.empty() && wanted.names[0].ends_with(weight.name))
      wanted.names.insert(wanted.names.begin(), name + "." + std::string(usual));
    wanted.kind = kind_of(layer, weight);
    wanted.has_torch_axes = weight.extents.size() != 2 || !has_inputs_first(architecture, index);
    wanted.is_required = !arrays.contains("fitted") || only_number(arrays.at("fitted").view(), "fitted") == 0;
  }
  // A state dictionary leaves out the buffers that are not persistent, and has none of a program's literals.
  if (form.empty() && constant != nullptr && constant->unsettled != unsettled::dropped && arrays.contains("value")) {
    Wanted& wanted = form.emplace_back(whole(name, arrays.at("value")));
    wanted.kind = Wanted::constant;
    wanted.is_required = false;
  }
  return form;
}

/// The places in PyTorch's arrays of the gates, in our order. It is empty if PyTorch has no such layer.
std::vector<std::int64_t> torch_gates_of(const TypedLayer& layer) {
  const auto* const own = layer.as<layers::Recurrent>();
  const auto* const node = layer.as<layers::Recurrence>();
  if (own == nullptr && node == nullptr) return {};
  if (own != nullptr ? own->cell == layers::Recurrent::Cell::lstm : node->op == layers::Recurrence::Operator::lstm)
    return {0, 3, 1, 2};
  if (own != nullptr ? own->cell != layers::Recurrent::Cell::gru : node->op != layers::Recurrence::Operator::gru)
    return {0};
  if (node != nullptr && !node->linear_before_reset) return {};
  return {1, 0, 2};
}

/// PyTorch has arrays for each direction, and two biases. The names of its cells lack the number of the layer.
Form recurrent_form(const std::string& name, const std::vector<std::int64_t>& gates, LayerArrays& arrays) {
  Form form;
  const std::int64_t rows = arrays.at("R").extents()[1];
  const auto add = [&](const std::string& stem, bool is_reverse, Array& array, const Extents& extents,
                       std::int64_t part) {
    Wanted& wanted = form.emplace_back(Wanted{{name + stem + (is_reverse ? "_l0_reverse" : "_l0")}, extents, {}});
    if (!is_reverse) wanted.names.push_back(name + stem);
    const std::int64_t count = checked_product(span_of(extents)) / std::ssize(gates);
    for (std::int64_t place = part * std::ssize(gates); const std::int64_t gate : gates)
      wanted.stretches.push_back({&array, count * place++, count * gate, count});
  };
  for (std::int64_t direction = 0; direction < arrays.at("R").extents()[0]; ++direction) {
    add(".weight_ih", direction == 1, arrays.at("W"), {rows, arrays.at("W").extents()[2]}, direction);
    add(".weight_hh", direction == 1, arrays.at("R"), {rows, arrays.at("R").extents()[2]}, direction);
    if (!arrays.contains("B")) continue;
    add(".bias_ih", direction == 1, arrays.at("B"), {rows}, 2 * direction);
    add(".bias_hh", direction == 1, arrays.at("B"), {rows}, 2 * direction + 1);
  }
  return form;
}

/// The arrays for the queries, the keys and the values, one after the other along their first axis.
Wanted joined_projections(std::string name, char letter, LayerArrays& arrays) {
  Wanted wanted{{std::move(name)}, arrays.at({letter, 'q'}).extents(), {}};
  const std::int64_t count = checked_product(span_of(wanted.extents));
  for (const char role : {'q', 'k', 'v'})
    wanted.stretches.push_back({&arrays.at({letter, role}), 0, count * std::ssize(wanted.stretches), count});
  wanted.extents[0] *= 3;
  return wanted;
}

/// PyTorch joins the three projections if their inputs are equally wide.
Form attention_form(const std::string& name, LayerArrays& arrays) {
  Form form;
  const Extents& extents = arrays.at("Wq").extents();
  if (arrays.at("Wk").extents() == extents && arrays.at("Wv").extents() == extents) {
    form.push_back(joined_projections(name + ".in_proj_weight", 'W', arrays));
  } else {
    for (const char role : {'q', 'k', 'v'})
      form.push_back(whole(name + "." + role + "_proj_weight", arrays.at({'W', role})));
  }
  form.push_back(whole(name + ".out_proj.weight", arrays.at("Wo")));
  if (arrays.contains("Bq") && arrays.contains("Bk") && arrays.contains("Bv"))
    form.push_back(joined_projections(name + ".in_proj_bias", 'B', arrays));
  if (arrays.contains("Bo")) form.push_back(whole(name + ".out_proj.bias", arrays.at("Bo")));
  return form;
}

std::int64_t elements_in(const Form& form) {
  std::int64_t count = 0;
  for (const Wanted& wanted : form) count += checked_product(span_of(wanted.extents));
  return count;
}

}  // namespace

std::vector<Form> forms_of(const Architecture& architecture, std::size_t layer, StoredWeights& stored) {
  LayerArrays& arrays = stored[layer];
  const std::string name(architecture.name_of_layer(layer));
  const auto holds = [&](std::initializer_list<const char*> operands) {
    return std::ranges::all_of(operands, [&](const char* operand) { return arrays.contains(operand); });
  };
  Form own = own_form(architecture, layer, arrays);
  Form torch;
  if (const auto gates = torch_gates_of(architecture.layer(layer)); !gates.empty() && holds({"W", "R"}))
    torch = recurrent_form(name, gates, arrays);
  if (architecture.layer(layer).as<layers::MultiHeadAttention>() != nullptr && holds({"Wq", "Wk", "Wv", "Wo"}))
    torch = attention_form(name, arrays);
  if (torch.empty() || elements_in(torch) != elements_in(own)) return {std::move(own)};
  return {std::move(torch), std::move(own)};
}

void require_torch_flattening(const Architecture& architecture) {
  enum Origin : std::uint8_t { other, field, flattened };
  std::vector<Origin> origins;
  for (std::size_t index = 0; index < architecture.layers.size() && architecture.base; ++index) {
    const TypedLayer& layer = architecture.layer(index);
    Origin origin = other;
    for (const std::int64_t source : layer.sources)
      origin = source < 0 ? origin : std::max(origin, origins[static_cast<std::size_t>(source)]);
    if (origin == flattened && !std::ranges::equal_range(architecture.weights, index, {}, &Weight::layer).empty()) {
      unsupported("layer ", Quoted{architecture.name_of_layer(index)}, " takes a field that was flattened with its ",
                  "channels last, where PyTorch has them first; put a permute_layer before flatten, which gives the ",
                  "axes the order that they had in PyTorch");
    }
    if (layer.kind->has(LayerKind::makes_field)) origin = field;
    if (layer.kind->has(LayerKind::rearranges) && origin == field) origin = other;
    if (layer.as<layers::Flatten>() != nullptr && origin == field) {
      const LayerResult& input = architecture.base->results[static_cast<std::size_t>(layer.sources[0])];
      const bool differs = input.layout == Layout::channels_last && input.shape.size() > 2 && input.shape.back() != 1 &&
                           product(input.shape, 1, input.shape.size() - 1) != 1;
      origin = differs ? flattened : other;
    }
    origins.push_back(origin);
  }
}

}  // namespace neurtran::io::weights
