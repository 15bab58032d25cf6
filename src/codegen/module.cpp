#include "codegen/module.hpp"

#include <algorithm>
#include <deque>
#include <limits>
#include <locale>
#include <ranges>

#include "base/messages.hpp"
#include "codegen/derivatives.hpp"
#include "codegen/lowering.hpp"
#include "codegen/names.hpp"
#include "codegen/self_test.hpp"

namespace neurtran::codegen {
namespace {

using Parameters = std::vector<Entry::Parameter>;

/// One is `x`, and several are `x_` and their names.
Parameters named(const std::vector<Argument>& arguments, const std::string& letter) {
  constexpr std::size_t longest = 24;
  Parameters parameters;
  for (const Argument& argument : arguments) {
    const std::string stem = arguments.size() == 1 ? letter : identifier_like(letter + "_" + argument.name, longest);
    std::string name = stem;
    for (int number = 2; std::ranges::count(parameters, name, &Entry::Parameter::name) > 0; ++number)
      name = spell(stem, "_", number);
    parameters.push_back({name, argument});
  }
  return parameters;
}

Parameters derivatives_of(const Parameters& parameters) {
  Parameters found;
  for (const auto& [name, array] : parameters) {
    if (array.is_real()) found.push_back({spell("d", name), array});
  }
  return found;
}

Parameters joined(Parameters front, const Parameters& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

class ModuleWriter {
 public:
  ModuleWriter(const Network& network, Language& language) : network_(network), language_(language) {
    for (const ConstView& weight : network.weights) weights_.push_back(Tensor::known(weight));
  }

  Unit write() {
    const Parameters x = named(network_.inputs, "x");
    const Parameters y = named(network_.outputs, "y");
    const Parameters dx = derivatives_of(x);
    const Parameters dy = derivatives_of(y);
    add("predict", "The outputs for one sample.", network_.graph, joined(x, y));
    add_block(joined(x, y));
    if (!dx.empty() && !dy.empty()) {
      add("tangent", "dy = J dx, where J is the Jacobian at x.", tangent_of(network_), joined(joined(x, dx), dy));
      add("adjoint", "dx = transpose(J) dy, where J is the Jacobian at x.", adjoint_of(network_),
          joined(joined(x, dy), dx));
    }
    std::int64_t alone = 0;
    for (const Routine& routine : routines_) {
      stack = std::max(stack, stack_bytes(routine));
      if (routine.lanes == 1) alone = std::max(alone, stack_bytes(routine));
    }
    unit_.self_test = &routines_.emplace_back(self_test_of(network_, tested_, weights_, language_, tables_));
    if (!dx.empty() && !dy.empty()) add_jacobian(x, dx, dy);
    for (const Routine& routine : routines_) unit_.routines.push_back(&routine);
    unit_.tables = &tables_;
    unit_.preface = {
        "A neural network as plain source, which needs no library. Its procedures keep no state and allocate nothing.",
        spell("The arrays of a prediction, a tangent or an adjoint take ", alone,
              " bytes of the stack, and for a block ", stack, ".")};
    for (const auto& [name, array] : joined(x, y))
      unit_.preface.push_back(spell(name, " is the model's ", comment_like(array.name), "."));
    return unit_;
  }

  std::int64_t stack = 0;

 private:
  /// The weights of `graph` come right after the network's inputs.
  Routine routine_for(const std::string& name, const Graph& graph, const Parameters& parameters, std::int64_t lanes) {
    Writer writer(language_, tables_, name + "_flat", lanes);
    Context context{writer, network_.labels, {}};
    const auto add_parameter = [&](ValueId value, bool is_written, Tensors& list, std::size_t index) {
      const TensorType& type = graph.types[value];
      list.push_back(writer.parameter(parameters[index].name, type.type, extents_of(type), is_written));
    };
    Tensors inputs;
    Tensors outputs;
    const std::size_t given = graph.inputs.size() - weights_.size();
    for (std::size_t i = 0; i < given; ++i)
      add_parameter(graph.inputs[i < network_.inputs.size() ? i : i + weights_.size()], false, inputs, i);
    for (const ValueId output : graph.outputs) add_parameter(output, true, outputs, given + outputs.size());
    if (may_fault(graph)) {
      context.fault = writer.array(DataType::int32, {});
      writer.write(*context.fault, "0");
      for (std::size_t i = 0; i < network_.inputs.size(); ++i)
        require_ids(inputs[i], network_.inputs[i].id_count, context);
    }
    inputs.insert(inputs.begin() + std::ssize(network_.inputs), weights_.begin(), weights_.end());
    lower(graph, inputs, outputs, context);
    if (context.fault) spoil(outputs, *context.fault, writer);
    return writer.finish();
  }

  static void require_ids(const Tensor& ids, std::int64_t count, Context& context) {
    Writer& writer = context.writer;
    if (count == 0) return;
    writer.for_each({ids}, [&](const Tensors& at) {
      context.require(writer.language.logic(Language::Logic::both, spell(writer.read(at[0]), " >= 0"),
                                            spell(writer.read(at[0]), " < ", count)));
    });
  }

  static void spoil(const Tensors& outputs, const Tensor& fault, Writer& writer) {
    writer.heading("An index outside its axis, or a loop that has not ended, leaves no result");
    writer.apart([&] {
      writer.when(spell(writer.read(fault), " > 0"), [&] {
        for (const Tensor& output : outputs)
          writer.fill(output, writer.number(is_real(output.type()) ? std::numeric_limits<double>::quiet_NaN() : -1,
                                            output.type()));
      });
    });
  }

  void add(const std::string& name, const std::string& purpose, const Graph& graph, const Parameters& parameters) {
    const Routine& routine = routines_.emplace_back(routine_for(name, graph, parameters, 1));
    unit_.entries.push_back({name, purpose, &routine, parameters});
    tested_.push_back({&routine, graph});
  }

  /// It takes as many columns at a time as two vectors hold, or fewer if the stack would grow large.
  void add_block(const Parameters& parameters) {
    constexpr std::int64_t most_bytes = 256 << 10;
    std::int64_t bytes = stack_bytes(routines_[0]);
    for (const Variable& one : routines_[0].parameters) bytes += one.size.value_or(0) * size_of(one.type);
    std::int64_t lanes = 32;  // GCC unrolls a loop of 16 turns before it can vectorise it.
    while (lanes > 1 && lanes * bytes > most_bytes) lanes = lanes > 4 ? lanes / 2 : 1;
    const Routine& routine =
        lanes > 1 ? routines_.emplace_back(routine_for("predict_block", network_.graph, parameters, lanes))
                  : routines_[0];
    unit_.entries.push_back({"predict_block",
                             "The outputs for a block of columns, which lie side by side in each array.", &routine,
                             parameters, true});
  }

  void add_jacobian(const Parameters& x, const Parameters& dx, const Parameters& dy) {
    constexpr std::int64_t most_elements = 1 << 26;
    const auto count = [](const Parameters& parameters) {
      std::int64_t sum = 0;
      for (const Entry::Parameter& one : parameters) sum += one.array.size();
      return sum;
    };
    if (count(dx) * count(dy) == 0 || count(dx) * count(dy) > most_elements) return;
    const bool by_columns = language_.stores_columns();
    const Argument matrix{"", dy[0].array.type, false,
                          by_columns ? Extents{count(dx), count(dy)} : Extents{count(dy), count(dx)}};
    add("jacobian", "A row of the matrix for each element of the outputs, and a column for each of the inputs.",
        jacobian_of(network_, by_columns), joined(x, {{"matrix", matrix}}));
  }

  const Network& network_;
  Language& language_;
  Tensors weights_;
  Tables tables_;
  std::deque<Routine> routines_;
  std::vector<TestedRoutine> tested_;
  Unit unit_{};
};

}  // namespace

Module module_of(const Network& network, Dialect dialect, std::string_view name) {
  constexpr std::size_t longest = 32;
  constexpr std::int64_t most_numbers = 1 << 27;
  const std::unique_ptr<Language> language = dialect == Dialect::fortran ? make_fortran() : make_c();
  ModuleWriter writer(network, *language);
  Unit unit = writer.write();
  Module module{.name = identifier_like(name, longest), .stack_bytes = writer.stack};
  const auto is_same = [](char own, char given) { return own == std::tolower(given, std::locale::classic()); };
  if (!std::ranges::equal(module.name, name, is_same)) warn("the names in the source start with ", module.name);
  if (unit.tables->size() > most_numbers)
    unsupported("source can hold at most ", most_numbers, " numbers, but this network needs ", unit.tables->size());
  if (!unit.tables->fit_source()) {
    unit.file = module.file_name = module.name + (dialect == Dialect::fortran ? ".f90.weights" : ".c.weights");
    module.file = unit.tables->file();
  }
  const std::vector<std::string> texts = language->texts_of(unit, module.name);
  module.source = texts[0];
  if (texts.size() > 1) module.header = texts[1];
  return module;
}

}  // namespace neurtran::codegen
