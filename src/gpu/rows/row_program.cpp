// Turns the nodes of a graph into stages.
#include "gpu/rows/row_program.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "gpu/product/register_tile.hpp"
#include "gpu/product/tensor_tile.hpp"
#include "gpu/rows/row_form.hpp"
#include "ops/convolution.hpp"
#include "ops/elementwise.hpp"
#include "ops/indexing.hpp"
#include "ops/shaping.hpp"

namespace neurtran::gpu {
namespace {

class StageWriter {
 public:
  using Columns = RowProgram::Columns;
  using Space = Columns::Space;
  using Stage = RowProgram::Stage;

  StageWriter(const Graph& graph, Extent rows, const std::optional<ops::Scan::Form>& scan)
      : graph_(graph), program_{.type = graph.types[graph.outputs[0]].type, .rows = rows, .scan = scan} {
    for (std::size_t i = 0; i < graph.inputs.size(); ++i)
      places_[graph.inputs[i]] = {.space = Space::input, .index = i, .pitch = 0};
  }

  std::optional<RowProgram> write() {
    const auto has_type = [&](const TensorType& one) { return one.type == program_.type; };
    if (!std::ranges::all_of(graph_.types, has_type)) return std::nullopt;
    const ops::Scan::Form scan = program_.scan.value_or(ops::Scan::Form{});
    std::vector<Columns> carries;
    for (std::size_t i = 0; i < scan.carries; ++i) {
      const ValueId carry = graph_.inputs[scan.constants + i];
      if (width(carry) == 0) return std::nullopt;
      carries.push_back(places_[carry] = copied(carry));
      program_.arrays.back().is_carry = true;
    }
    program_.loop.begin = start_section();
    if (!std::ranges::all_of(graph_.nodes, [&](const Node& node) { return add(node); })) return std::nullopt;
    for (std::size_t i = scan.carries; i < graph_.outputs.size(); ++i) {
      const ValueId output = graph_.outputs[i];
      if (!places_.contains(output)) continue;  // It joins the rows.
      if (width(output) == 0) return std::nullopt;
      copy(columns_of(output), {Space::output, i, 0, width(output)}, width(output));
    }
    advance(carries);
    program_.loop.end = start_section();
    for (std::size_t i = 0; i < carries.size(); ++i)
      copy(carries[i], {Space::output, i, 0, carries[i].pitch}, carries[i].pitch);
    if (is_confused_) return std::nullopt;
    lay_out(program_);
    return std::move(program_);
  }

 private:
  [[nodiscard]] std::int64_t width(ValueId value) const { return width_of(graph_.types[value].shape, program_.rows); }

  std::int64_t start_section() {
    section_ = program_.stages.size();
    return std::ssize(program_.stages);
  }

  Columns new_array(std::int64_t columns) {
    program_.arrays.push_back({columns});
    return {Space::chip, program_.arrays.size() - 1, 0, columns};
  }

  /// Only the use of an input tells whether it has rows. Until then its pitch is 0.
  Columns columns_of(ValueId value, RowForm::Use use = {}) {
    const auto found = places_.find(value);
    is_confused_ = is_confused_ || found == places_.end();
    Columns columns = found != places_.end() ? found->second : Columns{};
    if (columns.pitch == 0) {
      columns.pitch = use.has_rows ? width(value) : product(graph_.types[value].shape).factor;
      columns.has_rows = use.has_rows;
    } else if (!use.has_rows && columns.space != Space::constant) {
      is_confused_ = true;
    }
    columns.has_columns = columns.has_columns && use.has_columns;
    return columns;
  }

  /// Puts the assignment into the earliest stage of its width that has the operands, so that it finds them in
  /// registers.
  void place(RowProgram::Assignment assignment, std::int64_t columns, std::size_t earliest = 0) {
    std::vector<Stage>& stages = program_.stages;
    bool follows = earliest > 0;
    for (std::size_t s = section_; s < stages.size(); ++s) {
      for (const Columns& operand : assignment.operands) {
        const auto writes = [&](const RowProgram::Assignment& one) {
          return operand.space == Space::chip && one.target.space == Space::chip && one.target.index == operand.index;
        };
        if (std::ranges::none_of(stages[s].assignments, writes)) continue;
        const bool is_at_hand =
            stages[s].width == columns && stages[s].source_of(operand, stages[s].assignments.size());
        earliest = std::max(earliest, is_at_hand ? s : s + 1);
        follows = true;
      }
    }
    std::size_t s = std::max(section_, follows || stages.empty() ? earliest : stages.size() - 1);
    while (s < stages.size() && (stages[s].joins_rows() || stages[s].width != columns)) ++s;
    if (s == stages.size()) stages.push_back({.width = columns});
    stages[s].assignments.push_back(std::move(assignment));
  }

  void copy(const Columns& from, const Columns& to, std::int64_t columns, std::size_t earliest = 0) {
    place({{}, {from}, to}, columns, earliest);
  }

  Columns copied(ValueId value) {
    const Columns array = new_array(width(value));
    copy(columns_of(value), array, array.pitch);
    return array;
  }

  /// A factor must lie on the chip, and start with a whole quad.
  Columns factor(ValueId value) {
    const Columns columns = columns_of(value);
    if (columns.space == Space::chip && columns.has_columns && columns.first % quad == 0) return columns;
    const auto found = factors_.find(value);
    return found != factors_.end() ? found->second : factors_[value] = copied(value);
  }

  bool add(const Node& node) {
    const ValueId output = node.outputs[0];
    if (const auto* const constant = operator_of<ops::Constant>(node)) {
      places_[output] = {.value = constant->value};
      return true;
    }
    const auto source = node.inputs.empty() ? places_.end() : places_.find(node.inputs[0]);
    if (source == places_.end()) return false;
    if (operator_of<ops::Reshape>(node) != nullptr ||
        (operator_of<ops::Broadcast>(node) != nullptr && source->second.space == Space::constant)) {
      places_[output] = source->second;
      return true;
    }
    const std::optional<RowForm> form = row_form_of(node, graph_.types, program_.rows);
    if (!form || (form->joins_rows() && program_.scan)) return false;
    if (form->joins_rows()) {
      add_joining(node, form->role == RowForm::Role::sum);
    } else {
      places_[output] = result_of(node, *form);
    }
    return true;
  }

  Columns result_of(const Node& node, const RowForm& form) {
    if (form.role == RowForm::Role::product) return add_product(node);
    std::vector<Columns> operands;
    for (std::size_t i = 0; i < node.inputs.size(); ++i)
      operands.push_back(columns_of(node.inputs[i], form.operands[i]));
    const Shape& shape = graph_.types[node.outputs[0]].shape;
    if (const auto* const slice = operator_of<ops::Slice>(node); slice != nullptr && operands[0].has_columns)
      operands[0].first += slice->range.fixed().begin * product(shape, slice->axis + 1).fixed();
    if (form.role == RowForm::Role::slice || form.role == RowForm::Role::broadcast) return operands[0];
    const Columns result = new_array(width(node.outputs[0]));
    if (const auto* const op = operator_of<ops::FusedElementwise>(node))
      place({op->program, operands, result}, result.pitch);
    if (const auto* const op = operator_of<ops::Concatenate>(node)) {
      const std::int64_t inner = product(shape, op->axis + 1).fixed();
      Columns part = result;
      const auto fill_until = [&](std::int64_t end, const Columns& from) {
        if (end > part.first) copy(from, part, end - part.first);
        part.first = end;
      };
      for (std::size_t i = 0; i < operands.size(); ++i) {
        fill_until(op->places[i].fixed().begin * inner, {});
        fill_until(op->places[i].fixed().end * inner, operands[i]);
      }
      fill_until(result.pitch, {});
    }
    return result;
  }

  Columns add_product(const Node& node) {
    const auto* const plain = operator_of<ops::Convolution>(node);
    const auto* const fused = operator_of<ops::FusedConvolution>(node);
    const Columns weights = columns_of(node.inputs[1], {false, true});
    is_confused_ = is_confused_ || weights.space != Space::input;
    RowProgram::Assignment ending{{{{}}, {}}, {{Space::sums}}, new_array(width(node.outputs[0]))};
    ElementProgram& formula = ending.formula;
    if (node.inputs.size() > 2) {
      ending.operands.push_back(columns_of(node.inputs[2], {false, true}));
      formula = {{{}, {}}, {{Function::add, 0, 1}}};
    }
    if (fused != nullptr && fused->activation)
      formula.instructions.push_back({*fused->activation, formula.slots() - 1, formula.slots() - 1});
    const Columns left = factor(node.inputs[0]);
    program_.stages.push_back(
        {.kind = Stage::Kind::product,
         .width = ending.target.pitch,
         .depth = width(node.inputs[0]),
         .factors = {left},
         .array = weights.index,
         .transposes_weights = (plain != nullptr ? plain->result : fused->result) == ops::Convolution::Result::output,
         .assignments = {ending}});
    return ending.target;
  }

  void add_joining(const Node& node, bool is_sum) {
    const auto output = std::ranges::find(graph_.outputs, node.outputs[0]);
    Stage stage{.kind = is_sum ? Stage::Kind::sum : Stage::Kind::weight_gradient,
                .width = width(node.inputs[0]),
                .depth = is_sum ? 1 : width(node.inputs[1]),
                .factors = {factor(node.inputs.back())},
                .array = static_cast<std::size_t>(output - graph_.outputs.begin()),
                .adds_columns = is_sum && product(graph_.types[node.outputs[0]].shape) == 1};
    if (!is_sum) stage.factors.push_back(factor(node.inputs[0]));
    program_.stages.push_back(std::move(stage));
  }

  /// Overwrites each carry, after all that reads it.
  void advance(const std::vector<Columns>& carries) {
    std::vector<Columns> next;
    for (std::size_t i = 0; i < carries.size(); ++i) {
      const Columns columns = columns_of(graph_.outputs[i]);
      const bool is_old = columns.space == Space::chip && program_.arrays[columns.index].is_carry;
      next.push_back(is_old ? copied(graph_.outputs[i]) : columns);
    }
    for (std::size_t i = 0; i < carries.size(); ++i) {
      const auto is_part = [&](const Columns& one) {
        return one.space == Space::chip && one.index == carries[i].index;
      };
      std::size_t earliest = 0;
      for (std::size_t s = section_; s < program_.stages.size(); ++s) {
        const Stage& stage = program_.stages[s];
        if (std::ranges::any_of(stage.factors, is_part)) earliest = s;
        for (const RowProgram::Assignment& assignment : stage.assignments) {
          for (const Columns& operand : assignment.operands) {
            if (is_part(operand)) earliest = std::max(earliest, operand == carries[i] ? s : s + 1);
          }
        }
      }
      copy(next[i], carries[i], carries[i].pitch, earliest);
    }
  }

  const Graph& graph_;
  RowProgram program_;
  std::map<ValueId, Columns> places_;
  std::map<ValueId, Columns> factors_;
  std::size_t section_ = 0;   ///< The first stage that may still take an assignment.
  bool is_confused_ = false;  ///< Something has served as rows and also as weights, as a fixed number of rows allows.
};

}  // namespace

std::optional<std::size_t> RowProgram::Stage::source_of(const Columns& operand, std::size_t position) const {
  for (std::size_t i = 0; i < position; ++i) {
    if (assignments[i].target == operand) return i;
  }
  return std::nullopt;
}

std::optional<RowProgram> RowProgram::of(const Graph& graph, Extent rows, const std::optional<ops::Scan::Form>& scan) {
  return StageWriter(graph, rows, scan).write();
}

std::int64_t RowProgram::weight_count(const Stage& stage) const {
  if (stage.kind != Stage::Kind::product) return 0;
  return on_tensor_cores ? packed_for_tensor_cores(stage.depth, stage.width)
                         : stage.depth * round_up(stage.width, quad);
}

std::int64_t RowProgram::weight_count() const {
  return std::transform_reduce(stages.begin(), stages.end(), std::int64_t{0}, std::plus<>(),
                               [&](const Stage& stage) { return weight_count(stage); });
}

}  // namespace neurtran::gpu
