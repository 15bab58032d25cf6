// The members of `Interpreter` that run statements.
#include "nn/script/interpreter.hpp"

#include <algorithm>
#include <utility>

namespace neurtran::script {
namespace {

constexpr int max_depth = 400;

/// Whether a block ends in an exception whenever it runs.
bool always_raises(Tracer& tracer, const Statements& block) {
  tracer.spend(block.size() / 8);
  return std::ranges::any_of(block, [&](const Statement& one) {
    const Term& term = one.parts[0];
    return (term.kind == Term::call && term.parts[0].words == "ops.prim.RaiseException") ||
           (one.kind == Statement::branch && always_raises(tracer, one.body) && always_raises(tracer, one.otherwise));
  });
}

/// Whether they are one object, or equal numbers or texts.
bool is_same(const Object& a, const Object& b) {
  if (a.index() != b.index() || a.is<Unknown>()) return false;
  if (a.is<Number>()) return a.number().value == b.number().value && a.number().imaginary == b.number().imaginary;
  if (a.is<Global>()) return std::get<Global>(a).name == std::get<Global>(b).name;
  if (a.is<std::string_view>()) return a.text() == b.text();
  if (a.is<Tensor*>()) return &a.tensor() == &b.tensor();
  if (a.is<List*>()) return &a.list() == &b.list();
  return !a.is<Dictionary*>() || &a.dictionary() == &b.dictionary();
}

}  // namespace

Interpreter::Descent::Descent(int& depth) : depth_(depth) {
  if (depth == max_depth) unsupported("the calls, blocks and terms of a program can nest at most ", max_depth, " deep");
  ++depth;
}

Object Interpreter::run() {
  const auto main = program_.functions.find("main");
  if (main == program_.functions.end()) invalid("its program has no function main");
  Object result;
  try {
    result = call_procedure(main->second, {}, false);
  } catch (const Error& error) {
    tracer_.facts.require_supported();
    fail(error.status(), failed_at_, ": ", error);
  } catch (const NotKnown&) {
    if (tracer_.has_selections) throw NeedsPlaces();
    tracer_.facts.require_supported();
    unsupported("its program needs a value that cannot be known before it has shapes");
  }
  tracer_.facts.require_supported();
  return result;
}

std::string Interpreter::place() const {
  Text text;
  for (auto one = frames_.rbegin(); one != frames_.rend(); ++one) {
    const Frame& at = **one;
    if (at.is_definition || at.statement == nullptr) continue;
    if (!at.statement->label.empty()) return (text << at.statement->label).str();
    text << "line " << at.statement->line << " of " << Quoted{at.procedure->name};
    if (at.module && !at.module->empty()) text << " in the module " << Quoted{*at.module};
    if (at.module || one + 1 == frames_.rend()) break;
    text << ", called at ";
  }
  return text.str();
}

void Interpreter::execute(const Statements& block) {
  const Descent descent(depth_);
  for (auto next = block.begin(); next != block.end() && !frame().result; ++next) {
    frame().statement = &*next;
    try {
      execute(*next);
    } catch (const Error&) {
      if (failed_at_.empty()) failed_at_ = place();
      throw;
    }
  }
}

void Interpreter::execute(const Statement& statement) {
  switch (statement.kind) {
    case Statement::evaluate: evaluate(statement.parts[0]); break;
    case Statement::assign: assign(statement.parts[0], evaluate(statement.parts[1])); break;
    case Statement::branch: branch(statement); break;
    case Statement::for_each:
    case Statement::repeat: loop(statement); break;
    case Statement::with: with(statement); break;
    case Statement::give: frame().result = evaluate(statement.parts[0]); break;
  }
}

void Interpreter::assign(const Term& target, const Object& value) {
  if (target.kind == Term::name) {
    frame().variables[target.words] = value;
  } else if (target.kind == Term::attribute) {
    set_attribute(evaluate(target.parts[0]), target.words, value);
  } else if (target.kind == Term::operation && target.words == "__getitem__") {
    apply("_set_item", {{evaluate(target.parts[0]), evaluate(target.parts[1]), value}});
  } else if (target.kind != Term::tuple) {
    invalid("it assigns to something that is no variable");
  } else if (value.is<Unknown>()) {
    for (std::size_t i = 0; i < target.parts.size(); ++i)
      assign(target.parts[i], apply("__getitem__", {{value, whole(i)}}));
  } else {
    const Objects items = value.list().items;
    if (items.size() != target.parts.size()) invalid("it unpacks ", items.size(), " values into ", target.parts.size());
    for (std::size_t i = 0; i < items.size(); ++i) assign(target.parts[i], items[i]);
  }
}

void Interpreter::set_attribute(const Object& owner, std::string_view name, const Object& value) {
  if (owner.is<Unknown>()) return;
  if (tracer_.guard) unsupported("it sets an attribute in a branch that depends on the data");
  Dictionary& instance = owner.dictionary();
  Dictionary::Entry* entry = find_entry(tracer_, instance, name);
  if (entry == nullptr) entry = &instance.entries.emplace_back(Dictionary::Entry{name, {}});
  if (instance.path && entry->was_read && !is_same(entry->value, value) && !tracer_.is_survey()) {
    unsupported("it reads and then sets its attribute ", Quoted{name},
                ", so each call would depend on the one before. Make that state an input and an output");
  }
  entry->value = tracer_.doubts > 0 ? Object(Unknown{.may_be_none = true}) : value;
  entry->was_set = true;
}

bool Interpreter::is_true(const Object& object) {
  if (object.is_none()) return false;
  if (object.is<List*>()) return !object.list().items.empty();
  return tracer_.number_of(object).value.number() != 0;
}

void Interpreter::branch(const Statement& statement) {
  const Object condition = evaluate(statement.parts[0]);
  const bool is_on_data = condition.is<Tensor*>() && tracer_.context().depends_on_data(condition.tensor().read().real);
  const bool is_open = is_on_data || condition.is<Unknown>();
  // A check on the data is left out. One on a free extent is made when a call gives that, and one on the number of
  // samples by the plans that predict.
  const Size holds_now = condition.is<Number>() ? condition.number().value : 0;
  if (is_open || (!holds_now.is_number() && (!holds_now.has_symbol() || tracer_.is_training()))) {
    if (always_raises(tracer_, statement.body)) return execute(statement.otherwise);
    if (always_raises(tracer_, statement.otherwise)) return execute(statement.body);
  }
  if (condition.is<Unknown>() && tracer_.has_selections) throw NeedsPlaces();
  if (!is_open) return execute(is_true(condition) ? statement.body : statement.otherwise);

  const Value holds = is_on_data ? ops::reshape(tracer_.data_of(condition, Type::boolean).real, {}) : Value();
  tracer_.spend(frame().variables.size() / 4);
  Variables first = frame().variables;
  const bool first_ends = attempt(statement.body, holds);
  std::swap(first, frame().variables);
  const bool second_ends = attempt(statement.otherwise, holds ? 1 - holds : holds);
  if (!first_ends && second_ends) return;
  for (const auto& [name, value] : first) {
    const auto [other, is_new] = frame().variables.try_emplace(name, value);
    if (!is_new) other->second = first_ends == second_ends ? merged(value, other->second, holds) : value;
  }
}

bool Interpreter::attempt(const Statements& block, Value condition) {
  const Value outer = tracer_.guard;
  const int doubts = tracer_.doubts;
  if (condition) tracer_.guard = outer ? ops::cast(outer, condition.type()) * condition : condition;
  tracer_.doubts += condition ? 0 : 1;
  bool ends_well = true;
  try {
    execute(block);
  } catch (const Error& error) {
    if (condition || tracer_.is_exhausted() || error.status() == Status::out_of_memory) throw;
    constexpr std::size_t cost_of_failing = 200;
    tracer_.spend(cost_of_failing);
    failed_at_.clear();
    ends_well = false;
  }
  if (frame().result) unsupported("it returns from a branch that depends on the data");
  tracer_.guard = outer;
  tracer_.doubts = doubts;
  return ends_well;
}

Object Interpreter::merged(const Object& a, const Object& b, Value condition, int depth) {
  constexpr int deepest = 16;
  tracer_.spend(1);
  if (is_same(a, b) || b.is<Uninitialized>()) return a;
  if (a.is<Uninitialized>()) return b;
  if (a.is<List*>() && b.is<List*>() && a.list().items.size() == b.list().items.size() && depth < deepest &&
      !a.list().is_unknown && !b.list().is_unknown) {
    Objects items;
    for (const Object& item : a.list().items)
      items.push_back(merged(item, b.list().items[items.size()], condition, depth + 1));
    return tracer_.list(std::move(items), a.list().is_tuple);
  }
  if (!condition || a.is<Unknown>() || b.is<Unknown>()) {
    const auto unknown = [](const Object& one) {
      return one.is<Unknown>() ? std::get<Unknown>(one) : Unknown{.may_be_none = one.is_none()};
    };
    Unknown either = unknown(a).operand == unknown(b).operand ? unknown(a) : Unknown();
    either.may_be_none = unknown(a).may_be_none || unknown(b).may_be_none;
    return either;
  }
  for (const Object& one : {a, b}) {
    if (one.is<Tensor*>() && one.tensor().root().selected_by) throw NeedsPlaces();
  }
  const auto choose = [&] {
    const Type common = tracer_.promoted({a, b});
    const Type type = a.is<Number>() && category_of(common) == Category::real ? tracer_.conventions.file_type : common;
    const Data yes = tracer_.data_of(a, type);
    const Data no = tracer_.data_of(b, type);
    if (!ops::shared_shape(yes.shape(), no.shape()))
      unsupported("they give the shapes ", yes.shape(), " and ", no.shape());
    return chosen(condition, yes, no);
  };
  const Data data = in_context(choose, "a condition on the data chooses between two branches");
  if (a.is<Number>() || a.tensor().is_number) return tracer_.number_from(data);
  Tensor* const result = tracer_.tensor(data);
  for (const Object& one : {a, b}) result->may_share_with(one.tensor());
  return result;
}

void Interpreter::forget_targets(const Statements& block) {
  for (const Statement& statement : block) {
    tracer_.spend(1);
    const Term& target = statement.parts[0];
    if (statement.kind == Statement::assign || statement.kind == Statement::for_each) {
      for (const Term& name : target.kind == Term::tuple ? std::span(target.parts) : std::span(&target, 1)) {
        if (name.kind == Term::name) frame().variables[name.words] = Unknown{.may_be_none = true};
      }
    }
    forget_targets(statement.body);
    forget_targets(statement.otherwise);
  }
}

void Interpreter::loop(const Statement& statement) {
  if (statement.kind == Statement::for_each) {
    const Object range = evaluate(statement.parts[1]);
    if (!range.is<Unknown>()) {
      for (std::size_t i = 0; i < range.list().items.size() && !frame().result; ++i) {
        assign(statement.parts[0], range.list().items[i]);
        execute(statement.body);
      }
      return;
    }
    assign(statement.parts[0], Unknown());
  } else {
    for (Object goes_on = evaluate(statement.parts[0]); !goes_on.is<Unknown>();
         goes_on = evaluate(statement.parts[0])) {
      frame().statement = &statement;
      if (frame().result || !in_context([&] { return is_true(goes_on); }, "the number of steps of a loop")) return;
      execute(statement.body);
    }
  }
  if (tracer_.has_selections) throw NeedsPlaces();
  forget_targets(statement.body);
  attempt(statement.body, {});
  forget_targets(statement.body);
}

void Interpreter::with(const Statement& statement) {
  const Object manager = evaluate(statement.parts[0]);
  const Object entered = call_method(manager, "__enter__", {});
  if (statement.parts.size() > 1) assign(statement.parts[1], entered);
  execute(statement.body);
  call_method(manager, "__exit__", {Objects(3)});
}

}  // namespace neurtran::script
