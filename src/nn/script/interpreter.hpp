#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "nn/script/operators.hpp"

namespace neurtran::script {

/// Goes through a program once. It works out whatever follows from attributes and shapes, unrolls the loops, and
/// leaves the tensors to the operators, which add them to a graph.
class Interpreter {
 public:
  Interpreter(const Program& program, Tracer& tracer) : program_(program), tracer_(tracer) {}

  /// Calls the function `main`. An error says where it arose.
  Object run();

 private:
  using Variables = std::unordered_map<std::string_view, Object>;

  struct Frame {
    const Procedure* procedure;
    bool is_definition;  ///< Of an operator.
    std::optional<std::string_view> module;
    Variables variables;
    const Statement* statement = nullptr;
    std::optional<Object> result;
  };

  // interpreter.cpp: statements.
  void execute(const Statements& block);
  void execute(const Statement& statement);
  void assign(const Term& target, const Object& value);
  void set_attribute(const Object& owner, std::string_view name, const Object& value);
  void branch(const Statement& statement);
  void loop(const Statement& statement);
  void with(const Statement& statement);

  /// Runs a block that may or may not be reached. It gives false if that cannot end well.
  bool attempt(const Statements& block, Value condition);
  Object merged(const Object& a, const Object& b, Value condition, int depth = 0);
  void forget_targets(const Statements& block);

  /// Python's truth value of a number, or of a tensor that does not depend on the data.
  bool is_true(const Object& object);

  // evaluation.cpp: terms.
  Object evaluate(const Term& term);
  Object evaluate_compound(const Term& term);
  Object variable(std::string_view name);
  Object attribute(const Object& owner, std::string_view name);
  Object call(const Term& term);
  std::optional<Object> call_on_type(const Term& term);
  Object call_method(const Object& owner, std::string_view name, Arguments arguments);
  Object call_global(std::string_view name, Arguments arguments);
  Object call_procedure(const Procedure& procedure, const Arguments& arguments, bool is_definition);
  Object make_instance(std::string_view name, const Arguments& arguments);
  Arguments arguments_of(const Term& term, std::size_t first);

  // dispatch.cpp: operators.
  Object apply(std::string_view name, Arguments arguments);
  void note_unsupported(std::string_view name);

  /// `target` is None unless the operator works in place.
  Object written_to(const Object& target, const Object& result);

  /// An operator that the program itself calls, and not a definition. Its result must act as PyTorch's does.
  Object apply_for_program(const Meaning& meaning, const Arguments& arguments, const Object& target, bool copies);

  Object apply_builtin(const Native& builtin, std::string_view name, const Arguments& arguments);
  Object apply_to_tensors(const Meaning& meaning, std::string_view name, const Arguments& arguments);
  Object apply_to_unknown(const Meaning& meaning, std::string_view name, const Arguments& arguments, bool is_in_place);
  Object as_result(const Object& result, const Arguments& arguments, bool is_view, bool has_own_layout, int depth = 0);

  // selections.cpp. This gives nothing where the operator is to run as usual.
  std::optional<Object> apply_to_selections(const Meaning& meaning, std::string_view name, const Arguments& arguments);

  [[nodiscard]] Frame& frame() { return *frames_.back(); }
  [[nodiscard]] std::string place() const;

  /// Counts how deep the terms, blocks and calls lie, while it lives.
  class Descent {
   public:
    explicit Descent(int& depth);
    Descent(const Descent&) = delete;
    Descent& operator=(const Descent&) = delete;
    ~Descent() { --depth_; }

   private:
    int& depth_;
  };

  const Program& program_;
  Tracer& tracer_;
  std::vector<Frame*> frames_;
  std::string failed_at_;
  int depth_ = 0;
};

}  // namespace neurtran::script
