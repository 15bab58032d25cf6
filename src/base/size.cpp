#include "base/size.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <limits>
#include <numeric>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace neurtran {
namespace {

constexpr double unbounded = std::numeric_limits<double>::infinity();

/// Exporters write this where they mean "to the end". A longer axis gets a graph of its own.
constexpr double longest_free_extent = 0x1p31 - 1;

struct Bounds {
  double least;
  double most;
};

Bounds bounds_of(Size size) { return {size.least(), size.most()}; }

Bounds times(Bounds a, Bounds b) {
  const auto product = [](double x, double y) { return x == 0 || y == 0 ? 0 : x * y; };
  const auto [least, most] = std::ranges::minmax(
      {product(a.least, b.least), product(a.least, b.most), product(a.most, b.least), product(a.most, b.most)});
  return {least, most};
}

Bounds over(Bounds a, Bounds b) {
  constexpr double margin = 1 + 0x1p-40;  // For the rounding of the reciprocals.
  return b.least > 0 ? times(a, {1 / b.most / margin, margin / b.least}) : Bounds{-unbounded, unbounded};
}

SizeTable& table_of(Size a, Size b) { return *(a.is_number() ? b : a).formula()->table; }

Terms terms_of(Size size) {
  if (!size.is_number()) return size.formula()->terms;
  return size == 0 ? Terms() : Terms{{{}, size.number()}};
}

std::string digits_of(double number) {
  std::array<char, 32> digits{};
  if (number == std::trunc(number) && std::abs(number) < 0x1p63)
    return std::to_string(static_cast<std::int64_t>(number));
  return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr};
}

Size make_atom(const Atom& atom, std::string_view name, Bounds bounds, bool is_whole) {
  const bool is_binary = atom.kind == Atom::quotient || (atom.kind == Atom::function && arity(atom.applied) == 2);
  return table_of(atom.a, atom.b)
      .atom(atom, {bounds.least, bounds.most, is_whole, atom.a.has_symbol() || atom.b.has_symbol(),
                   std::string(name) + "(" + text_of(atom.a) + (is_binary ? ", " + text_of(atom.b) : "") + ")"});
}

Size call(Function function, Size a, Size b, Bounds bounds, bool is_whole) {
  const bool is_extreme = function == Function::minimum || function == Function::maximum;
  return make_atom({Atom::function, function, a, b}, name_of(function).substr(0, is_extreme ? 3 : std::string::npos),
                   bounds, is_whole);
}

/// The atom of which `size` is `factor` times, plus a number, if it has that form.
std::optional<Atom> only_atom(Size size, double factor = 1) {
  if (size.is_number()) return std::nullopt;
  const Terms& terms = size.formula()->terms;
  const auto& [atoms, coefficient] = *terms.begin();
  if (atoms.size() != 1 || coefficient != factor || terms.size() > 1 + terms.count({})) return std::nullopt;
  return size.formula()->table->atom_at(atoms[0]);
}

double constant_of(Size size) {
  const Terms terms = terms_of(size);
  return terms.contains({}) ? terms.at({}) : 0;
}

/// The division, if `size` is `sign` times one of two whole sizes.
std::optional<Atom> as_fraction(Size size, double sign = 1) {
  const std::optional<Atom> atom = only_atom(size, sign);
  const bool suits = atom && atom->kind == Atom::function && atom->applied == Function::divide && atom->a.is_whole() &&
                     atom->b.is_whole() && constant_of(size) == 0;
  return suits ? atom : std::nullopt;
}

/// A power of two that makes sizes with factors such as 0.5 or 1.25 whole.
constexpr double common_denominator = 256;

Size floor_of(Size a) {
  if (a.is_whole()) return a;
  for (const double sign : {1, -1}) {
    if (const std::optional<Atom> fraction = as_fraction(a, sign)) return floor_divide(sign * fraction->a, fraction->b);
  }
  if ((a * common_denominator).is_whole()) return floor_divide(a * common_denominator, common_denominator);
  return call(Function::floor, a, {}, {std::floor(a.least()), std::floor(a.most())}, true);
}

bool is_at_most(Size a, Size b) { return a.most() <= b.least() || (a - b).most() <= 0; }
bool is_below(Size a, Size b) { return a.most() < b.least() || (a - b).most() < 0; }

Size extreme(Function function, Size a, Size b) {
  const bool takes_larger = function == Function::maximum;
  if (is_at_most(a, b)) return takes_larger ? b : a;
  if (is_at_most(b, a)) return takes_larger ? a : b;
  for (const auto& [one, other] : {std::pair(a, b), std::pair(b, a)}) {
    const std::optional<Atom> atom = only_atom(one);
    if (atom && atom->kind == Atom::function && atom->applied == function && constant_of(one) == 0 &&
        (atom->a == other || atom->b == other))
      return one;
  }
  if (text_of(b) < text_of(a)) std::swap(a, b);
  const auto pick = [&](double x, double y) { return takes_larger ? std::max(x, y) : std::min(x, y); };
  return call(function, a, b, {pick(a.least(), b.least()), pick(a.most(), b.most())}, a.is_whole() && b.is_whole());
}

Size compared(Function function, Size a, Size b) {
  const bool holds = function == Function::less    ? is_below(a, b)
                     : function == Function::equal ? a == b
                                                   : is_at_most(a, b);
  const bool fails =
      function == Function::less ? is_at_most(b, a) : is_below(b, a) || (function == Function::equal && is_below(a, b));
  return holds ? Size(1) : fails ? Size(0) : call(function, a, b, {0, 1}, true);
}

double of_numbers(Function function, double a, double b) {
  switch (function) {
    case Function::divide: return a / b;
    case Function::general_power: return std::pow(a, b);
    case Function::remainder: return std::fmod(a, b);
    case Function::minimum: return a < b || std::isnan(a) ? a : b;
    case Function::maximum: return a > b || std::isnan(a) ? a : b;
    case Function::less: return a < b ? 1 : 0;
    case Function::less_equal: return a <= b ? 1 : 0;
    case Function::equal: return a == b ? 1 : 0;
    case Function::abs: return std::abs(a);
    case Function::sign: return a > 0 ? 1 : a < 0 ? -1 : a;
    case Function::floor: return std::floor(a);
    case Function::round: return std::nearbyint(a);
    case Function::sqrt: return std::sqrt(a);
    case Function::exp: return std::exp(a);
    default: return std::log(a);
  }
}

Size of_formulas(Function function, Size a, Size b) {
  const Bounds any{-unbounded, unbounded};
  switch (function) {
    case Function::divide:
      if (const std::optional<Size> exact = exact_quotient(a, b)) return *exact;
      return call(function, a, b, over(bounds_of(a), bounds_of(b)), false);
    case Function::remainder: return a - b * truncated(evaluate(Function::divide, a, b));
    case Function::minimum:
    case Function::maximum: return extreme(function, a, b);
    case Function::less:
    case Function::less_equal:
    case Function::equal: return compared(function, a, b);
    case Function::abs: return larger(a, -a);
    case Function::sign: return compared(Function::less, 0, a) - compared(Function::less, a, 0);
    case Function::floor: return floor_of(a);
    case Function::round: return a.is_whole() ? a : call(function, a, {}, any, true);
    case Function::general_power:
      return b == 1 ? a : b == 2 ? a * a : call(function, a, b, a.least() >= 0 ? Bounds{0, unbounded} : any, false);
    default: return call(function, a, {}, function == Function::log ? any : Bounds{0, unbounded}, false);
  }
}

}  // namespace

double Size::number() const {
  if (formula_ != nullptr) refuse_formula(*this);
  return number_;
}

std::int64_t Size::fixed() const {
  const double value = number();
  if (value != std::trunc(value)) invalid("a whole number is needed, but there is ", value);
  using Limits = std::numeric_limits<std::int64_t>;
  return value >= 0x1p63 ? Limits::max() : value <= -0x1p63 ? Limits::min() : static_cast<std::int64_t>(value);
}

double Size::least() const { return is_number() ? number_ : formula_->facts.least; }
double Size::most() const { return is_number() ? number_ : formula_->facts.most; }
bool Size::is_whole() const { return is_number() ? number_ == std::trunc(number_) : formula_->facts.is_whole; }
bool Size::has_symbol() const { return !is_number() && formula_->facts.has_symbol; }

void refuse_formula(Size size) {
  if (size.has_symbol()) unsupported("this would compute with the number of samples in a batch");
  size.formula()->table->lacked_number = true;
  unsupported("it needs a number in place of ", text_of(size), ", which depends on a free extent of an input");
}

std::string text_of(Size size) { return size.is_number() ? digits_of(size.number()) : size.formula()->facts.text; }

Size SizeTable::axis(const std::string& name, std::size_t input, std::size_t axis_number) {
  if (const auto found = axes_.find(name); found != axes_.end()) return found->second;
  // The text must not read as a number, as another formula or as a symbol.
  constexpr std::size_t longest = 40;
  std::string text = name.substr(0, longest);
  const auto is_letter = [](char letter) {
    return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z');
  };
  std::ranges::replace_if(text, [&](char letter) { return !is_letter(letter) && (letter < '0' || letter > '9'); }, '_');
  if (text.empty() || !is_letter(text[0])) text.insert(text.begin(), 'n');
  for (std::size_t i = 1; i < symbol_count; ++i) symbol(static_cast<Symbol>(i));
  while (atoms_by_text_.contains(text)) text += '\'';
  return axes_[name] = atom({.kind = Atom::axis, .a = {}, .b = {}, .input = input, .axis_number = axis_number},
                            {1, longest_free_extent, true, false, text});
}

Size SizeTable::symbol(Symbol counted) {
  if (counted == Symbol::one) return 1;
  if (counted == Symbol::samples_by_length) return symbol(Symbol::samples) * symbol(Symbol::length);
  return atom({.kind = Atom::symbol, .a = {}, .b = {}, .counted = counted},
              {1, longest_free_extent, true, true, std::string(name_of(counted))});
}

std::string SizeTable::short_text(std::string text) {
  constexpr std::size_t longest = 120;
  return text.size() <= longest ? std::move(text) : "formula#" + std::to_string(atoms_.size() + polynomials_.size());
}

Size SizeTable::atom(const Atom& atom, SizeFacts facts) {
  const auto [entry, is_new] = atoms_by_text_.try_emplace(facts.text);
  if (!is_new) return entry->second;
  facts.text = short_text(std::move(facts.text));
  atoms_.emplace_back(atom, std::move(facts));
  return entry->second = polynomial({{{atoms_.size() - 1}, 1}});
}

Size SizeTable::polynomial(Terms terms) {
  std::erase_if(terms, [](const auto& term) { return term.second == 0; });
  if (terms.empty() || terms.begin()->first.empty()) return terms.empty() ? 0 : terms.begin()->second;
  constexpr std::size_t most_terms = 128;
  constexpr std::size_t highest_degree = 16;
  if (terms.size() > most_terms || terms.begin()->first.size() > highest_degree ||
      std::ranges::any_of(terms, [](const auto& term) { return !std::isfinite(term.second); })) {
    lacked_number = true;
    unsupported("its arithmetic on the free extents of the inputs is too involved");
  }
  if (const auto found = polynomials_.find(terms); found != polynomials_.end()) return Size(found->second);
  SizeFacts facts{0, 0, true, false, ""};
  for (const auto& [atoms, coefficient] : terms) {
    Bounds bounds{coefficient, coefficient};
    std::string text = std::abs(coefficient) == 1 && !atoms.empty() ? "" : digits_of(std::abs(coefficient));
    facts.is_whole = facts.is_whole && coefficient == std::trunc(coefficient);
    for (const std::size_t number : atoms) {
      const SizeFacts& own = atoms_[number].second;
      bounds = times(bounds, {own.least, own.most});
      facts.is_whole = facts.is_whole && own.is_whole;
      facts.has_symbol = facts.has_symbol || own.has_symbol;
      text.append(text.empty() ? "" : " * ").append(own.text);
    }
    facts.least += bounds.least;
    facts.most += bounds.most;
    facts.text.append(facts.text.empty() ? (coefficient < 0 ? "-" : "") : coefficient < 0 ? " - " : " + ").append(text);
  }
  facts.text = short_text(std::move(facts.text));
  return Size(polynomials_.emplace(terms, Polynomial{this, terms, std::move(facts)}).first->second);
}

Size operator+(Size a, Size b) {
  if (a.is_number() && b.is_number()) return a.number() + b.number();
  Terms sum = terms_of(a);
  for (const auto& [atoms, coefficient] : terms_of(b)) sum[atoms] += coefficient;
  return table_of(a, b).polynomial(std::move(sum));
}

Size operator-(Size a, Size b) { return a + b * -1; }

Size operator*(Size a, Size b) {
  if (a.is_number() && b.is_number()) return a.number() * b.number();
  Terms product;
  const Terms others = terms_of(b);
  for (const auto& [left, factor] : terms_of(a)) {
    for (const auto& [right, coefficient] : others) {
      Monomial atoms;
      std::ranges::merge(left, right, std::back_inserter(atoms));
      product[atoms] += factor * coefficient;
    }
  }
  return table_of(a, b).polynomial(std::move(product));
}

std::optional<Size> exact_quotient(Size a, Size b) {
  if (b == 0) return std::nullopt;
  if (a.is_number() && b.is_number())
    return std::fmod(a.number(), b.number()) == 0 ? std::optional<Size>(a.number() / b.number()) : std::nullopt;
  SizeTable& table = table_of(a, b);
  const auto [divisor, factor] = *terms_of(b).begin();
  Size quotient;
  while (a != 0) {
    const auto [atoms, coefficient] = *terms_of(a).begin();
    if (!std::ranges::includes(atoms, divisor) || std::fmod(coefficient, factor) != 0) return std::nullopt;
    Monomial rest;
    std::ranges::set_difference(atoms, divisor, std::back_inserter(rest));
    const Size term = table.polynomial({{rest, coefficient / factor}});
    quotient = quotient + term;
    a = a - term * b;
  }
  return quotient;
}

Size floor_divide(Size a, Size b) {
  if (a.is_number() && b.is_number()) return std::floor(a.number() / b.number());
  if (const std::optional<Size> exact = exact_quotient(a, b)) return *exact;
  Size whole_part;
  if (b.is_number() && b.number() >= 1) {
    // The multiples of the divisor come out, the rest is reduced, and a quotient of a quotient becomes one.
    Terms outside;
    Terms inside;
    std::int64_t common = b.fixed();
    for (const auto& [atoms, coefficient] : terms_of(a)) {
      const bool comes_out = atoms.empty() || std::fmod(coefficient, b.number()) == 0;
      outside[atoms] = comes_out ? std::floor(coefficient / b.number()) : 0;
      inside[atoms] = coefficient - outside[atoms] * b.number();
      if (!comes_out) common = std::gcd(common, Size(std::fmod(coefficient, b.number())).fixed());
    }
    for (auto& [atoms, coefficient] : inside) coefficient = std::floor(coefficient / static_cast<double>(common));
    SizeTable& table = table_of(a, b);
    whole_part = table.polynomial(std::move(outside));
    a = table.polynomial(std::move(inside));
    b = b.fixed() / common;
    if (a.is_number() || b == 1) return whole_part + floor_divide(a, b);
    if (const auto inner = only_atom(a); inner && inner->kind == Atom::quotient && inner->b.is_number())
      return whole_part + floor_divide(inner->a + constant_of(a) * inner->b, inner->b * b);
  }
  Bounds bounds = over(bounds_of(a), bounds_of(b));
  if (b.is_number() && b.number() > 0) bounds = {a.least() / b.number(), a.most() / b.number()};
  return whole_part + make_atom({Atom::quotient, Function::divide, a, b}, "quotient",
                                {std::floor(bounds.least), std::floor(bounds.most)}, true);
}

bool applies_to_sizes(Function function) {
  using enum Function;
  return function != power && function != odd_power && (function <= exp || function == log || function == relu);
}

Size evaluate(Function function, Size a, Size b) {
  switch (function) {
    case Function::add: return a + b;
    case Function::subtract: return a - b;
    case Function::multiply: return a * b;
    case Function::negate: return -a;
    case Function::relu: return larger(a, 0);
    case Function::keep: {
      const bool is_flag = b.is_whole() && b.least() >= 0 && b.most() <= 1;
      return b == 0 ? 0 : a * (is_flag ? b : 1 - evaluate(Function::equal, b, 0));
    }
    case Function::gate: return evaluate(Function::keep, a, evaluate(Function::less, 0, b));
    default: break;
  }
  if (arity(function) == 1) b = 0;
  return a.is_number() && b.is_number() ? Size(of_numbers(function, a.number(), b.number()))
                                        : of_formulas(function, a, b);
}

Size truncated(Size a) {
  if (a.is_number()) return std::trunc(a.number());
  return a.is_whole() ? a : floor(larger(a, 0)) - floor(larger(-a, 0));
}

// Extents are taken to be small enough for float32 to hold them, and to tell on which side of a whole number their
// quotients lie.
Size in_float32(Size a) {
  if (a.is_number()) return static_cast<double>(static_cast<float>(a.number()));
  if ((a * common_denominator).is_whole() || as_fraction(a) || as_fraction(a, -1)) return a;
  return make_atom({Atom::float32, Function::add, a, {}}, "float32", {a.least() >= 0 ? 0 : -unbounded, unbounded},
                   false);
}

}  // namespace neurtran
