#include "nn/model/summary.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include "base/data_type.hpp"
#include "nn/model/outline.hpp"

namespace neurtran {
namespace {

using Row = std::array<std::string, 5>;
constexpr std::size_t count_column = 3;

/// A longer entry pushes the rest of its own line along.
constexpr std::size_t max_width = 56;

std::size_t width_of(std::string_view text) {
  const auto starts_letter = [](char byte) { return (static_cast<unsigned char>(byte) & 0xc0U) != 0x80U; };
  return static_cast<std::size_t>(std::ranges::count_if(text, starts_letter));
}

std::string with_commas(std::int64_t count) {
  std::string digits = std::to_string(count);
  for (std::size_t at = digits.size(); at > 3; at -= 3) digits.insert(at - 3, 1, ',');
  return digits;
}

std::string lay_out(const std::vector<Row>& rows) {
  std::array<std::size_t, std::tuple_size_v<Row>> widths{};
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      if (width_of(row[i]) <= max_width) widths[i] = std::max(widths[i], width_of(row[i]));
    }
  }
  std::string table;
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - std::min(widths[i], width_of(row[i])), ' ');
      table += (i == count_column ? padding + row[i] : row[i] + padding) + "  ";
    }
    table.erase(table.find_last_not_of(' ') + 1);
    table += '\n';
  }
  return table;
}

Row row_of(const std::vector<Outline::Layer>& layers, std::size_t index, AxisOrder order) {
  const Outline::Layer& layer = layers[index];
  std::vector<std::int64_t> shape = layer.shape.value_or(std::vector<std::int64_t>());
  if (order == AxisOrder::fortran) std::ranges::reverse(shape);
  std::string notes;
  if (layer.frozen > 0) notes = layer.frozen < layer.parameters ? with_commas(layer.frozen) + " frozen" : "frozen";
  for (std::size_t i = 0; i < layer.inputs.size() && layer.inputs != std::vector{index - 1}; ++i)
    notes.append(i > 0 ? ", " : notes.empty() ? "from " : "; from ").append(layers[layer.inputs[i]].label);
  return {layer.label, layer.activation.empty() ? layer.kind : layer.kind + ", " + layer.activation,
          layer.shape ? Text::of(std::span<const std::int64_t>(shape)).str() : "?",
          layer.parameters > 0 ? with_commas(layer.parameters) : "", notes};
}

}  // namespace

std::string summary_of(const Architecture& architecture, AxisOrder order) {
  const std::vector<Outline::Layer> layers = outlined_layers(architecture);
  std::vector<Row> rows{{"Layer", "Kind", "Output", "Parameters", ""}};
  for (std::size_t index = 0; index < layers.size(); ++index) rows.push_back(row_of(layers, index, order));
  std::int64_t frozen = 0;
  for (const Weight& weight : architecture.weights) {
    if (!weight.is_statistic && architecture.is_frozen(weight)) frozen += checked_product(span_of(weight.extents));
  }
  const std::int64_t count = architecture.parameter_count;
  std::string text = lay_out(rows) + with_commas(count) + " parameters of " + std::string(name_of(architecture.type));
  if (frozen > 0) text += ": " + with_commas(count - frozen) + " trained, " + with_commas(frozen) + " frozen";
  if (architecture.value_count > count) text += "; " + with_commas(architecture.value_count - count) + " statistics";
  if (architecture.base && !architecture.is_fixed) text += "\nAn extent of -1 depends on the shapes of the inputs.";
  if (architecture.base && !architecture.base->mixing.str().empty())
    text += "\nIt works across its batch: " + harmless(architecture.mixing.str()) + ".";
  return text + '\n';
}

}  // namespace neurtran
