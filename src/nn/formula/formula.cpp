#include "nn/formula/formula.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <map>
#include <numbers>

#include "base/attributes.hpp"
#include "nn/layers/array_functions.hpp"
#include "ops/elementwise.hpp"

namespace neurtran {
namespace {

constexpr std::size_t max_letters = 1 << 14;
constexpr int max_depth = 200;

template <Function function>
Value applied(Value a, Value b) {
  return arity(function) == 1 ? ops::apply(function, a) : ops::apply(function, a, b);
}

constexpr auto functions = std::to_array<Formula::Function>({
    {"abs", applied<Function::abs>},
    {"acos", [](Value x, Value /*none*/) { return acos_of(x); }},
    {"acosh", [](Value x, Value /*none*/) { return acosh_of(x); }},
    {"asin", [](Value x, Value /*none*/) { return asin_of(x); }},
    {"asinh", [](Value x, Value /*none*/) { return asinh_of(x); }},
    {"atan", [](Value x, Value /*none*/) { return atan_of(x); }},
    {"atanh", [](Value x, Value /*none*/) { return atanh_of(x); }},
    {"cos", applied<Function::cos>},
    {"cosh", [](Value x, Value /*none*/) { return cosh_of(x); }},
    {"erf", applied<Function::erf>},
    {"exp", applied<Function::exp>},
    {"expm1", applied<Function::expm1>},
    {"log", applied<Function::log>},
    {"log1p", applied<Function::log1p>},
    {"relu", applied<Function::relu>},
    {"sigmoid", applied<Function::sigmoid>},
    {"sin", applied<Function::sin>},
    {"sinh", [](Value x, Value /*none*/) { return sinh_of(x); }},
    {"softplus", applied<Function::softplus>},
    {"sqrt", applied<Function::sqrt>},
    {"tan", [](Value x, Value /*none*/) { return tan_of(x); }},
    {"tanh", applied<Function::tanh>},
    {"atan2", applied<Function::atan2>, 2},
    {"max", applied<Function::maximum>, 2},
    {"min", applied<Function::minimum>, 2},
    {"sum", nullptr, 1, Formula::Function::sum},
    {"mean", nullptr, 1, Formula::Function::mean},
    {"component", nullptr, 1, Formula::Function::component},
    {"derivative", nullptr, 2, Formula::Function::derivative},
    {"gradient", nullptr, 2, Formula::Function::gradient},
});

struct Operation {
  Formula::Function function;
  double (*of_numbers)(double, double);
};

constexpr Operation plus{{"+", applied<Function::add>, 2}, [](double a, double b) { return a + b; }};
constexpr Operation minus{{"-", applied<Function::subtract>, 2}, [](double a, double b) { return a - b; }};
constexpr Operation multiplication{{"*", applied<Function::multiply>, 2}, [](double a, double b) { return a * b; }};
constexpr Operation over{{"/", applied<Function::divide>, 2}, [](double a, double b) { return a / b; }};
constexpr Operation exponentiation{{"**", nullptr, 2, Formula::Function::power},
                                   [](double a, double b) { return std::pow(a, b); }};
constexpr Operation negated{{"-", applied<Function::negate>}, [](double a, double /*same*/) { return -a; }};

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
bool is_in_name(char letter) { return is_digit(letter) || (letter >= 'a' && letter <= 'z') || letter == '_'; }

}  // namespace

/// Each rule gives the place of its step.
class Formula::Parser {
 public:
  Parser(std::string_view text, const std::vector<std::string_view>& names, Formula& formula)
      : given_(text), text_(text), names_(names), formula_(formula) {
    for (char& letter : text_) letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  }

  std::size_t program() {
    for (std::size_t start = at_;; start = at_) {
      const std::string name = word();
      if (name.empty() || !takes("=")) {
        at_ = start;
        break;
      }
      const std::size_t value = sum();
      if (!locals_.try_emplace(name, value).second) refuse(Quoted{name}, " has two definitions");
      expect(";");
    }
    const std::size_t result = sum();
    takes(";");
    if (next() != '\0' || at_ != text_.size()) refuse("an operator is missing");
    return result;
  }

 private:
  [[noreturn]] void refuse(const auto&... parts) const {
    const std::string_view rest = given_.substr(std::min(at_, given_.size()), 20);
    invalid("in the formula ", Quoted{given_}, ", ", parts...,
            rest.empty() ? Text::of(" at the end") : Text::of(" before ", Quoted{rest}));
  }

  char next() {
    at_ = std::min(text_.size(), text_.find_first_not_of(" \t\r\n", at_));
    return text_[at_];
  }

  bool takes(std::string_view token) {
    next();
    const bool is_there = std::string_view(text_).substr(at_).starts_with(token);
    if (is_there) at_ += token.size();
    return is_there;
  }

  void expect(std::string_view token) {
    if (!takes(token)) refuse(Quoted{token}, " is missing");
  }

  std::string word() {
    std::string name;
    if (is_digit(next())) return name;
    while (is_in_name(text_[at_])) name += text_[at_++];
    return name;
  }

  std::size_t add(const Instruction& step) {
    if (step.number && !std::isfinite(*step.number)) refuse("a number is not finite");
    formula_.steps_.push_back(step);
    return formula_.steps_.size() - 1;
  }

  [[nodiscard]] std::optional<double> number_at(std::size_t place) const {
    const Instruction& step = formula_.steps_[place];
    return step.function == nullptr ? step.number : std::nullopt;
  }

  std::size_t apply(const Operation& operation, std::size_t a, std::size_t b) {
    const std::optional<double> first = number_at(a);
    const std::optional<double> second = number_at(b);
    return add(first && second ? Instruction{.number = operation.of_numbers(*first, *second)}
                               : Instruction{&operation.function, {a, b}});
  }

  std::size_t sum() {
    std::size_t total = term();
    while (next() == '+' || next() == '-') {
      const Operation& operation = text_[at_++] == '+' ? plus : minus;
      total = apply(operation, total, term());
    }
    return total;
  }

  std::size_t term() {
    std::size_t total = factor();
    while (next() == '*' || next() == '/') {
      const Operation& operation = text_[at_++] == '*' ? multiplication : over;
      total = apply(operation, total, factor());
    }
    return total;
  }

  // As in Fortran, -x**2 is -(x**2), and powers group from the right.
  std::size_t factor() {
    if (++depth_ > max_depth) unsupported("a formula can be nested at most ", max_depth, " deep");
    std::size_t result = 0;
    if (takes("-")) {
      result = factor();
      result = apply(negated, result, result);
    } else if (takes("+")) {
      result = factor();
    } else {
      result = primary();
      if (takes("**") || takes("^")) result = apply(exponentiation, result, factor());
    }
    --depth_;
    return result;
  }

  std::size_t primary() {
    if (takes("(")) {
      const std::size_t inner = sum();
      expect(")");
      return inner;
    }
    if (is_digit(next()) || next() == '.') return number();
    const std::string name = word();
    if (name.empty()) refuse("a number, a name or a bracket is missing");
    return takes("(") ? call(name) : variable(name);
  }

  std::size_t number() {
    const std::size_t end = std::min(text_.size(), text_.find_first_not_of("0123456789.", at_));
    if (text_[end] == 'd') text_[end] = 'e';
    double value = 0;
    const auto [stop, error] = std::from_chars(&text_[at_], text_.data() + text_.size(), value);
    if (error != std::errc()) refuse("a number cannot be read");
    at_ = static_cast<std::size_t>(stop - text_.data());
    return add({.number = value});
  }

  std::size_t variable(const std::string& name) {
    if (const auto found = locals_.find(name); found != locals_.end()) return found->second;
    if (name == "pi") return add({.number = std::numbers::pi});
    Text known;
    for (std::size_t slot = 0; slot < (names_.empty() ? max_operands : names_.size()); ++slot) {
      if (names_.empty() ? name == Text::of("x", slot + 1).str() || name == "x" : name == names_[slot])
        return add({.slot = slot});
      if (!names_.empty()) known << (slot == 0 ? "" : " and ") << names_[slot];
    }
    refuse("the variables are ", names_.empty() ? Text::of("x, or x1 to x", max_operands) : known, ", but there is ",
           Quoted{name});
  }

  double constant() {
    const std::optional<double> value = number_at(sum());
    if (!value) refuse("an argument must be a number");
    return *value;
  }

  std::size_t parameter(bool is_per_channel) {
    if (formula_.parameters_.size() == max_parameters)
      unsupported("a formula can have at most ", max_parameters, " parameters");
    formula_.parameters_.push_back({constant(), is_per_channel});
    expect(")");
    return add({.slot = max_operands + formula_.parameters_.size() - 1});
  }

  std::size_t call(const std::string& name) {
    if (name == "parameter" || name == "channel_parameter") return parameter(name != "parameter");
    const auto* const function = std::ranges::find(functions, name, &Formula::Function::name);
    if (function == functions.end()) refuse("the functions are ", names_in(functions), ", but there is ", Quoted{name});
    Instruction step{function};
    for (std::size_t i = 0; i < function->arity; ++i) {
      if (i > 0) expect(",");
      step.arguments[i] = sum();
    }
    const Instruction by = formula_.steps_[step.arguments[1]];
    if (function->form >= Formula::Function::derivative && (by.function != nullptr || by.number))
      refuse("the second argument of ", name, " must be an input of the network");
    if (function->form == Formula::Function::component) expect(",");
    if (function->form == Formula::Function::component ||
        (function->form == Formula::Function::derivative && takes(","))) {
      const double channel = step.number.emplace(constant());
      if (channel < 1 || channel > static_cast<double>(max_elements) || channel != std::floor(channel))
        refuse("a channel must be a whole number from 1 on");
    }
    expect(")");
    return add(step);
  }

  std::string_view given_;
  std::string text_;  ///< In lower case.
  const std::vector<std::string_view>& names_;
  Formula& formula_;
  std::map<std::string, std::size_t> locals_;
  std::size_t at_ = 0;
  int depth_ = 0;
};

Formula::Formula(std::string_view text, const std::vector<std::string_view>& names) {
  if (text.size() > max_letters)
    unsupported("a formula can have at most ", max_letters, " characters, but has ", text.size());
  result_ = Parser(text, names, *this).program();
}

std::size_t Formula::operand_count() const {
  std::size_t count = 0;
  for (const Instruction& step : steps_) {
    if (step.function == nullptr && !step.number && step.slot < max_operands) count = std::max(count, step.slot + 1);
  }
  return count;
}

bool Formula::has_derivatives() const {
  return std::ranges::any_of(steps_, [](const Instruction& step) {
    return step.function != nullptr && step.function->form >= Formula::Function::derivative;
  });
}

void resolve_layers_in_formula(Layer& layer) {
  const std::string_view text = read_text(layer.attributes, "formula").value_or("");
  if (text.find('#') == std::string_view::npos) return;
  std::vector<std::int64_t> inputs;
  std::string resolved;
  for (const char* at = text.data(); at != text.data() + text.size();) {
    std::int64_t place = 0;
    if (*at != '#') {
      resolved += *at++;
      continue;
    }
    const auto [stop, error] = std::from_chars(at + 1, text.data() + text.size(), place);
    if (error != std::errc()) invalid("in the formula ", Quoted{text}, ", the number of a layer must follow each #");
    at = stop;
    if (std::ranges::count(inputs, place) == 0) inputs.push_back(place);
    if (inputs.size() > Formula::max_operands)
      unsupported("an expression can combine at most ", Formula::max_operands,
                  " nodes; add a part of it to the graph first");
    resolved += Text::of("x", std::ranges::find(inputs, place) - inputs.begin() + 1).str();
  }
  layer.set("inputs", inputs).set("formula", resolved);
}

}  // namespace neurtran
