// Python's arithmetic. Numbers may be formulas, and the signs `+`, `*` and `==` also serve lists and texts.
#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <complex>

#include "nn/script/operators.hpp"

namespace neurtran::script {
namespace {

Category wider(const Call& call) {
  return std::max({call[0].number().category, call[1].number().category, Category::integer});
}

Object in_complex(const Call& call, std::complex<double> (*function)(std::complex<double>, std::complex<double>)) {
  const auto at = [&](std::size_t place) {
    return std::complex(call[place].number().value.number(), call[place].number().imaginary);
  };
  const std::complex<double> result = function(at(0), at(1));
  return Number{result.real(), Category::complex, result.imag()};
}

Object sum_of_two(const Call& call) {
  if (call[0].is<std::string_view>()) return call.tracer.text(std::string(call[0].text()).append(call[1].text()));
  if (call[0].is<List*>()) {
    Objects items = call.items(0);
    items.insert(items.end(), call.items(1).begin(), call.items(1).end());
    return call.tracer.list(std::move(items), call[0].list().is_tuple);
  }
  return Number{call.size(0) + call.size(1), wider(call), call[0].number().imaginary + call[1].number().imaginary};
}

Object product_of_two(const Call& call) {
  if (const std::size_t place = call[0].is<List*>() ? 0 : 1; call[place].is<List*>()) {
    const std::int64_t count = std::max<std::int64_t>(0, call.size(1 - place).fixed());
    call.tracer.spend(static_cast<std::size_t>(checked_product(count, std::ssize(call.items(place)) + 1)));
    Objects items;
    for (std::int64_t i = 0; i < count; ++i)
      items.insert(items.end(), call.items(place).begin(), call.items(place).end());
    return call.tracer.list(std::move(items));
  }
  if (wider(call) == Category::complex) return in_complex(call, [](auto a, auto b) { return a * b; });
  return Number{call.size(0) * call.size(1), wider(call)};
}

Object floored_quotient(const Call& call) {
  if (call.size(1) == 0) invalid("it divides by zero");
  const Size quotient = wider(call) == Category::integer && call.size(1).least() > 0
                            ? floor_divide(call.size(0), call.size(1))
                            : floor(evaluate(Function::divide, call.size(0), call.size(1)));
  return Number{quotient, wider(call)};
}

Object power_of_two(const Call& call) {
  if (wider(call) == Category::complex) return in_complex(call, [](auto a, auto b) { return std::pow(a, b); });
  const Size power = evaluate(Function::general_power, call.size(0), call.size(1));
  return Number{power, power.is_whole() ? wider(call) : Category::real};
}

/// Joins the arguments, or the items of the only one.
Object folded_numbers(const Call& call, Size (*join)(Size, Size), std::optional<Number> start) {
  const Objects& items = call.arguments.size() == 1 ? call.items() : call.arguments;
  call.tracer.spend(items.size());
  for (const Object& item : items) {
    const Number next = call.tracer.number_of(item);
    start = start ? Number{join(start->value, next.value), std::max(start->category, next.category)} : next;
  }
  if (!start) invalid("it needs at least one number");
  return *start;
}

Size is_nonzero(Size value) { return 1 - evaluate(Function::equal, value, 0); }

Size real_argument(const Call& call) {
  if (call[0].number().category == Category::complex) unsupported("it takes no complex number");
  return call.size(0);
}

Object as_real(const Call& call) {
  if (!call[0].is<std::string_view>()) return real(call[0].number().value);
  const std::string_view text = call[0].text();
  double value = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), value).ptr != text.data() + text.size())
    invalid(Quoted{text}, " is no number");
  return real(value);
}

Object elementary(const Call& call) {
  const double x = real_argument(call).number();
  const std::string_view name = call.name;
  int sign = 0;
  return real(name == "sin"     ? std::sin(x)
              : name == "cos"   ? std::cos(x)
              : name == "tan"   ? std::tan(x)
              : name == "atan"  ? std::atan(x)
              : name == "tanh"  ? std::tanh(x)
              : name == "log10" ? std::log10(x)
              : name == "log2"  ? std::log2(x)
                                : lgamma_r(x, &sign));
}

Object bitwise(const Call& call) {
  const auto [x, y] = std::pair(call.size(0), call.size(1));
  if (call[0].number().category == Category::truth && call[1].number().category == Category::truth)
    return truth(call.name == "__and__"  ? smaller(x, y)
                 : call.name == "__or__" ? larger(x, y)
                                         : 1 - evaluate(Function::equal, x, y));
  const auto [a, b] = std::pair(static_cast<std::uint64_t>(x.fixed()), static_cast<std::uint64_t>(y.fixed()));
  return whole(static_cast<std::int64_t>(call.name == "__and__" ? a & b : call.name == "__or__" ? a | b : a ^ b));
}

Object shifted_bits(const Call& call) {
  const Size factor = evaluate(Function::general_power, 2, call.size(1));
  return whole(call.name == "__lshift__" ? call.size(0) * factor : floor_divide(call.size(0), factor));
}

using Given = const Call&;

constexpr auto number_table = std::to_array<Native>({
    {"add", "a b", sum_of_two},
    {"sub", "a b",
     [](Given c) -> Object {
       return Number{c.size(0) - c.size(1), wider(c), c[0].number().imaginary - c[1].number().imaginary};
     }},
    {"mul", "a b", product_of_two},
    {"div true_divide", "a b",
     [](Given c) {
       if (wider(c) == Category::complex) return in_complex(c, [](auto a, auto b) { return a / b; });
       return real(evaluate(Function::divide, c.size(0), c.size(1)));
     }},
    {"floordiv", "a b", floored_quotient},
    {"remainder", "a b",
     [](Given c) -> Object { return Number{c.size(0) - floored_quotient(c).number().value * c.size(1), wider(c)}; }},
    {"pow", "a b", power_of_two},
    {"neg", "a",
     [](Given c) -> Object { return Number{-1 * c.size(0), c[0].number().category, -c[0].number().imaginary}; }},
    {"abs", "a",
     [](Given c) -> Object { return Number{evaluate(Function::abs, real_argument(c)), c[0].number().category}; }},
    {"floor", "a", [](Given c) { return whole(floor(c.size(0))); }},
    {"ceil", "a", [](Given c) { return whole(-floor(-c.size(0))); }},
    {"round", "a", [](Given c) { return real(evaluate(Function::round, c.size(0))); }},
    {"int trunc", "a", [](Given c) { return whole(truncated(c[0].number().value)); }},
    {"float", "a", as_real},
    {"bool", "a", [](Given c) { return truth(is_nonzero(c[0].number().value)); }},
    {"sqrt", "a", [](Given c) { return real(evaluate(Function::sqrt, real_argument(c))); }},
    {"exp", "a", [](Given c) { return real(evaluate(Function::exp, real_argument(c))); }},
    {"log", "a base",
     [](Given c) {
       const Size natural = evaluate(Function::log, real_argument(c));
       return real(c.has(1) ? evaluate(Function::divide, natural, evaluate(Function::log, c.size(1))) : natural);
     }},
    {"sin cos tan atan tanh log10 log2 lgamma", "a", elementary},
    {"eq", "a b", [](Given c) { return truth(are_equal(c.tracer, c[0], c[1])); }},
    {"ne", "a b", [](Given c) { return truth(1 - are_equal(c.tracer, c[0], c[1])); }},
    {"lt", "a b", [](Given c) { return truth(evaluate(Function::less, c.size(0), c.size(1))); }},
    {"le", "a b", [](Given c) { return truth(evaluate(Function::less_equal, c.size(0), c.size(1))); }},
    {"gt", "a b", [](Given c) { return truth(evaluate(Function::less, c.size(1), c.size(0))); }},
    {"ge", "a b", [](Given c) { return truth(evaluate(Function::less_equal, c.size(1), c.size(0))); }},
    {"__not__", "a", [](Given c) { return truth(1 - is_nonzero(c.size(0))); }},
    {"__and__ __or__ __xor__", "a b", bitwise},
    {"__lshift__ __rshift__", "a b", shifted_bits},
    {"min", "*", [](Given c) { return folded_numbers(c, smaller, std::nullopt); }},
    {"max", "*", [](Given c) { return folded_numbers(c, larger, std::nullopt); }},
    {"sum", "*", [](Given c) { return folded_numbers(c, [](Size a, Size b) { return a + b; }, Number{0}); }},
    {"prod", "*", [](Given c) { return folded_numbers(c, [](Size a, Size b) { return a * b; }, Number{1}); }},
    {"all", "*",
     [](Given c) {
       return truth(
           folded_numbers(c, [](Size a, Size b) { return smaller(a, is_nonzero(b)); }, Number{1}).number().value);
     }},
    {"any", "*",
     [](Given c) {
       return truth(
           folded_numbers(c, [](Size a, Size b) { return larger(a, is_nonzero(b)); }, Number{0}).number().value);
     }},
});

}  // namespace

Natives number_builtins() { return number_table; }

Size are_equal(Tracer& tracer, const Object& a, const Object& b, int depth) {
  tracer.spend(1);
  if (a.is<Unknown>() || b.is<Unknown>()) throw NotKnown();
  if (depth > max_syntax_depth) unsupported("it compares lists that nest more than ", max_syntax_depth, " deep");
  if (a.index() != b.index()) return 0;
  if (a.is<Number>())
    return a.number().imaginary == b.number().imaginary ? evaluate(Function::equal, a.number().value, b.number().value)
                                                        : 0;
  if (a.is<std::string_view>()) {
    tracer.spend(std::min(a.text().size(), b.text().size()) / 256);
    return a.text() == b.text() ? 1 : 0;
  }
  if (a.is<Tensor*>()) return &a.tensor() == &b.tensor() ? 1 : 0;
  if (a.is<Dictionary*>()) return &a.dictionary() == &b.dictionary() ? 1 : 0;
  if (a.is_none()) return 1;
  if (!a.is<List*>()) unsupported("it compares ", a.kind(), " with another");
  const Objects& items = a.list().items;
  Size all = items.size() == b.list().items.size() ? 1 : 0;
  for (std::size_t i = 0; i < items.size() && all != 0; ++i)
    all = smaller(all, are_equal(tracer, items[i], b.list().items[i], depth + 1));
  return all;
}

}  // namespace neurtran::script
