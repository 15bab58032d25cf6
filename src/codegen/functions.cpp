#include "codegen/functions.hpp"

#include <array>
#include <cmath>
#include <limits>

#include "base/data_type.hpp"

namespace neurtran::codegen {
namespace {

using Logic = Language::Logic;

constexpr double infinite = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

}  // namespace

// A compiler refuses arithmetic on numbers that it knows to give no finite result, so only the plain ones stay numbers.
Functions::Operand Functions::load(const Tensor& scalar) {
  const std::string text = writer_.read(scalar);
  if (!scalar.is_known()) return {text};
  const double value = only_number(scalar.view(), "a constant");
  const bool is_plain = value == 0 || (std::abs(value) > 1e-30 && std::abs(value) < 1e30);
  return is_plain ? Operand{text, value} : Operand{let(text)};
}

std::string Functions::equal(const std::string& a, const std::string& b) const {
  return is_real(type_) ? language_.logic(Logic::both, spell(a, " <= ", b), spell(a, " >= ", b)) : spell(a, " == ", b);
}

std::string Functions::is_nan(const std::string& a) const {
  return language_.logic(Logic::negation, spell(call("abs", a), " >= 0"));
}

std::string Functions::is_zero(const std::string& a) {
  return is_real(type_) ? spell(call("abs", a), " <= 0") : spell(a, " == 0");
}

std::string Functions::precedes(const std::string& a, const std::string& b) const {
  if (!is_real(type_)) return spell(a, " < ", b);
  return language_.logic(Logic::both, spell(call("abs", a), " >= 0"),
                         language_.logic(Logic::negation, spell(a, " >= ", b)));
}

std::string Functions::clamped(const std::string& a, double bound) {
  return select(spell(call("abs", a), " > ", number(bound)), call("sign", spell(number(bound), ", ", a)), a);
}

std::string Functions::quotient(const std::string& a, const Operand& b) {
  if (b.value) return spell(a, " / ", b.text);
  const std::string plain = let(spell(a, " / ", select(is_zero(b.text), number(1), b.text)));
  if (!is_real(type_)) return select(is_zero(b.text), number(0), plain);
  const std::string pole =
      let(call("sign", spell(number(infinite), ", ", plain, " * ", call("sign", spell(number(1), ", ", b.text)))));
  return select(is_zero(b.text), let(select(spell(call("abs", a), " > 0"), pole, number(not_a_number))), plain);
}

// GCC takes the library's functions never to trap. It would undo a choice of their argument, and call them with all
// values. So the argument is made safe without a condition.
std::string Functions::size_or_one(const std::string& a) {
  const std::string size = let(call("abs", a));
  return let(
      spell(size, " + (", number(0.5), " + ", call("sign", spell(number(0.5), ", ", number(0), " - ", size)), ")"));
}

std::string Functions::exponential(const std::string& a) {
  const std::string most = number(type_ == DataType::float32 ? 88.72283 : 709.782712893384);
  const std::string plain = let(call("exp", call("min", spell(a, ", ", most))));
  return select(spell(a, " <= ", most), plain, select(spell(a, " > ", most), number(infinite), a));
}

std::string Functions::logarithm(const std::string& a) {
  const std::string plain = let(call("log", size_or_one(a)));
  return select(spell(a, " <= 0"), let(select(spell(a, " < 0"), number(not_a_number), number(-infinite))), plain);
}

// Fortran has neither log1p nor expm1. These forms keep their digits however a compiler rearranges sums.
std::string Functions::log1p(const std::string& a) {
  const std::string is_small = spell(call("abs", a), " < ", number(0.5));
  const std::string small = let(select(is_small, a, number(0)));
  const std::string near = let(spell("2 * ", call("atanh", spell(small, " / (2 + ", small, ")"))));
  return select(is_small, near, let(logarithm(let(spell("1 + ", a)))));
}

// In float32, a rational function that is fitted to a relative error of 2e-8, and so is good to four units in the last
// place.
std::string Functions::tanh(const std::string& a) {
  if (type_ != DataType::float32) return call("tanh", a);
  // GCC vectorises these, unlike a choice that arithmetic depends on. They may lose a NaN, which the last term
  // restores.
  const auto limited = [&](const std::string& value, double bound) {
    return call("max", spell(call("min", spell(value, ", ", number(bound))), ", ", number(-bound)));
  };
  const std::string x = let(limited(a, 10));
  const std::string square = let(spell(x, " * ", x));
  const auto polynomial = [&](std::array<double, 4> terms) {
    return let(spell("(((", number(terms[3]), "*", square, " + ", number(terms[2]), ")*", square, " + ",
                     number(terms[1]), ")*", square, " + ", number(terms[0]), ")*", square, " + 1"));
  };
  const std::string odd = polynomial({0.13384023, 0.0034990476, 2.0662103e-05, 1.3420967e-08});
  const std::string even = polynomial({0.46717346, 0.025890402, 0.00032911223, 7.805202e-07});
  return spell(limited(spell(x, " * ", odd, " / ", even), 1), " + ", select(is_nan(a), a, number(0)));
}

// It is 0 where `a` is 0, unless `b` is too.
std::string Functions::power_of_size(const std::string& a, const Operand& b) {
  std::string size = let(call("abs", a));
  if (b.value == 1) return size;
  if (b.value == 2) return spell(size, " * ", size);
  if (b.value == 0.5) return call("sqrt", size);
  const std::string base = size_or_one(size);
  const std::string plain = let(b.value == -1 ? spell("1 / ", base) : call("power", spell(base, ", ", b.text)));
  return select(language_.logic(Logic::both, spell(size, " <= 0"), spell(call("abs", b.text), " > 0")), number(0),
                plain);
}

std::string Functions::general_power(const std::string& a, const Operand& b) {
  if (b.value == 1) return a;
  if (b.value == 2) return spell(a, " * ", a);
  if (b.value == 3) return spell(a, " * ", a, " * ", a);
  const std::string exponent = let(b.text);
  std::string size = let(power_of_size(a, {exponent, b.value}));
  size = let(select(language_.logic(Logic::both, is_zero(a), spell(exponent, " < 0")), number(infinite), size));
  const std::string finite = let(clamped(exponent, 0x1p60));
  const std::string parity = let(call("abs", call("mod", spell(finite, ", ", number(2)))));
  size = let(select(equal(parity, number(1)), call("sign", spell(size, ", ", a)), size));
  const std::string is_fraction = spell(call("abs", spell(parity, " - ", call("aint", parity))), " > 0");
  return select(language_.logic(Logic::both, spell(a, " < 0"), is_fraction), number(not_a_number), size);
}

std::string Functions::of_two_reals(Function function, const std::string& a, const Operand& b) {
  if (function == Function::power) return power_of_size(a, b);
  if (function == Function::odd_power)
    return select(is_zero(a), a, let(call("sign", spell(let(power_of_size(a, b)), ", ", a))));
  if (function == Function::general_power) return general_power(a, b);
  const std::string both_zero = language_.logic(Logic::both, is_zero(a), is_zero(b.text));
  return call("atan2", spell(a, ", ", let(select(both_zero, call("sign", spell(number(1), ", ", b.text)), b.text))));
}

std::string Functions::of_one_real(Function function, const std::string& a) {
  switch (function) {
    case Function::floor: {
      const std::string whole = let(call("aint", a));
      return select(spell(whole, " > ", a), spell(whole, " - 1"), whole);
    }
    case Function::round: {
      const std::string small = let(clamped(a, 0x1p53));
      const std::string is_tie = equal(let(call("abs", spell(small, " - ", call("aint", small)))), number(0.5));
      return select(is_tie, spell("2 * ", call("anint", spell(small, " / 2"))), call("anint", a));
    }
    case Function::sqrt: return select(spell(a, " < 0"), number(not_a_number), let(call("sqrt", call("abs", a))));
    case Function::exp: return exponential(a);
    case Function::expm1: return spell(call("tanh", spell(a, " / 2")), " * (", let(exponential(a)), " + 1)");
    case Function::log: return logarithm(a);
    case Function::log1p: return log1p(a);
    case Function::tanh: return tanh(a);
    case Function::softplus:
    case Function::sigmoid: {
      const std::string decay = let(call("exp", spell("-", call("abs", a))));
      if (function == Function::sigmoid)
        return spell(select(spell(a, " < 0"), decay, number(1)), " / (1 + ", decay, ")");
      return spell(select(spell(a, " < 0"), number(0), a), " + 2 * ",
                   call("atanh", spell(decay, " / (2 + ", decay, ")")));
    }
    default: return call(name_of(function), a);
  }
}

std::string Functions::apply(Function function, Operand a, Operand b) {
  const bool is_arithmetic = function <= Function::multiply;
  if (a.value && (b.value || !is_arithmetic)) a = {let(a.text)};
  if (b.value == 0 && (function == Function::divide || function == Function::remainder)) b = {let(b.text)};
  const std::string& x = a.text;
  const std::string& y = b.text;
  const auto truth = [&](const std::string& condition) { return select(condition, number(1), number(0)); };
  const auto extreme = [&](const char* beats) {
    const std::string condition = spell(x, beats, y);
    return select(is_real(type_) ? language_.logic(Logic::either, condition, is_nan(x)) : condition, x, y);
  };
  switch (function) {
    case Function::add: return spell(x, " + ", y);
    case Function::subtract: return spell(x, " - ", y);
    case Function::multiply: return spell(x, " * ", y);
    case Function::divide: return quotient(x, b);
    case Function::remainder:
      return select(is_zero(y), number(is_real(type_) ? not_a_number : 0),
                    let(call("mod", spell(x, ", ", let(select(is_zero(y), number(1), y))))));
    case Function::minimum: return extreme(" < ");
    case Function::maximum: return extreme(" > ");
    case Function::less: return truth(spell(x, " < ", y));
    case Function::less_equal: return truth(spell(x, " <= ", y));
    case Function::equal: return truth(equal(x, y));
    case Function::keep: return select(is_zero(y), number(-0.0), x);
    case Function::gate: return select(spell(y, " <= 0"), number(0), x);
    case Function::detach: return x;
    case Function::negate: return spell("-", x);
    case Function::abs: return call("abs", x);
    case Function::sign: return select(spell(x, " > 0"), number(1), let(select(spell(x, " < 0"), number(-1), x)));
    case Function::relu: return select(spell(x, " < 0"), number(0), x);
    default: break;
  }
  if (is_real(type_)) return arity(function) == 2 ? of_two_reals(function, x, b) : of_one_real(function, x);
  if (function == Function::floor || function == Function::round) return x;
  unsupported("a power of integers cannot be written as source");
}

std::string Functions::cast(const std::string& a, DataType to) {
  if (!is_real(type_) || is_real(to)) return language_.converted(a, to);
  const bool is_long = to == DataType::int64;
  const double end = is_long ? 0x1p63 : 0x1p31;
  const std::int64_t most =
      is_long ? std::numeric_limits<std::int64_t>::max() : std::numeric_limits<std::int32_t>::max();
  const std::string whole =
      writer_.let(to, language_.converted(select(spell(call("abs", a), " < ", number(end)), a, number(0)), to));
  const std::string below =
      writer_.let(to, select(spell(a, " <= ", number(-end)), language_.integer(-most - 1, to), whole));
  return select(spell(a, " >= ", number(end)), language_.integer(most, to), below);
}

}  // namespace neurtran::codegen
