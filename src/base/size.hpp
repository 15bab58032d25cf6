#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/element_program.hpp"
#include "base/error.hpp"

namespace neurtran {

/// A count that a plan learns only when it runs. `one` is the constant 1. Where the samples are graphs, `nodes` and
/// `edges` count those of them all. `length` counts the steps of a sequence, in a plan that serves every length.
enum class Symbol : std::uint8_t { one, samples, nodes, edges, length, samples_by_length };

inline constexpr std::size_t symbol_count = 6;

constexpr std::size_t index_of(Symbol symbol) { return static_cast<std::size_t>(symbol); }
constexpr std::string_view name_of(Symbol symbol) {
  return std::array{"1", "samples", "nodes", "edges", "steps", "all_steps"}[index_of(symbol)];
}

struct Polynomial;
class SizeTable;

/// A number, or a formula in the free extents of a network's inputs, such as `floor((height - 3) / 2) + 1`. Formulas
/// are kept in a normal form, so equal ones mostly compare equal. A formula lives as long as its `SizeTable`.
class Size {
 public:
  constexpr Size(double number = 0) : number_(number) {}
  constexpr Size(std::integral auto number) : number_(static_cast<double>(number)) {}
  constexpr explicit Size(const Polynomial& formula) : formula_(&formula) {}

  friend bool operator==(Size, Size) = default;

  /// Null for a number.
  [[nodiscard]] constexpr const Polynomial* formula() const { return formula_; }
  [[nodiscard]] constexpr bool is_number() const { return formula_ == nullptr; }

  /// These fail for a formula, and its table then `lacked_number`.
  [[nodiscard]] double number() const;
  [[nodiscard]] std::int64_t fixed() const;

  // What is known of it for any values of the free extents.
  [[nodiscard]] double least() const;
  [[nodiscard]] double most() const;
  [[nodiscard]] bool is_whole() const;

  /// Whether it depends on a `Symbol`, such as the number of samples.
  [[nodiscard]] bool has_symbol() const;

 private:
  double number_ = 0;
  const Polynomial* formula_ = nullptr;
};

/// A factor in a formula, which is not a sum or a product itself.
struct Atom {
  enum Kind : std::uint8_t {
    axis,      ///< The extent of the axis `axis_number` of the network's input `input`.
    symbol,    ///< The value of `counted`.
    function,  ///< `applied` to `a` and `b`.
    quotient,  ///< `floor(a / b)`, where both are whole.
    float32,   ///< `a`, rounded to float32.
  };

  Kind kind;
  Function applied = Function::add;
  Size a;
  Size b;
  Symbol counted = Symbol::one;
  std::size_t input = 0;
  std::size_t axis_number = 0;
};

/// The numbers of some atoms in their table, in ascending order. They stand for the product of those atoms.
using Monomial = std::vector<std::size_t>;

/// Puts higher powers first, which division needs.
struct ByDegree {
  bool operator()(const Monomial& a, const Monomial& b) const {
    return a.size() != b.size() ? a.size() > b.size() : a < b;
  }
};

/// A sum of monomials, each with its coefficient.
using Terms = std::map<Monomial, double, ByDegree>;

/// What is known of a formula or an atom.
struct SizeFacts {
  double least;
  double most;
  bool is_whole;
  bool has_symbol = false;
  std::string text;
};

struct Polynomial {
  SizeTable* table;
  Terms terms;
  mutable SizeFacts facts;  ///< Its least value rises once it serves as an extent.
};

/// Owns the formulas of one graph. Only the thread that builds that graph may compute with them.
class SizeTable {
 public:
  SizeTable() = default;
  SizeTable(const SizeTable&) = delete;
  SizeTable& operator=(const SizeTable&) = delete;
  ~SizeTable() = default;

  /// A free extent, which is at least 1. Axes with one name have one extent.
  Size axis(const std::string& name, std::size_t input, std::size_t axis_number);
  Size symbol(Symbol counted);

  Size atom(const Atom& atom, SizeFacts facts);
  Size polynomial(Terms terms);
  [[nodiscard]] const Atom& atom_at(std::size_t number) const { return atoms_[number].first; }

  /// Whether something has failed since it needed a number where there was a formula.
  bool lacked_number = false;

 private:
  std::string short_text(std::string text);

  std::vector<std::pair<Atom, SizeFacts>> atoms_;
  std::map<std::string, Size, std::less<>> atoms_by_text_;
  std::map<std::string, Size> axes_;
  std::map<Terms, Polynomial> polynomials_;
};

Size operator+(Size a, Size b);
Size operator-(Size a, Size b);
Size operator*(Size a, Size b);
inline Size operator-(Size a) { return Size(0) - a; }

/// `a / b`, if that is a whole multiple for any values of the free extents.
std::optional<Size> exact_quotient(Size a, Size b);

// These three take whole sizes.
Size floor_divide(Size a, Size b);
inline Size ceil_divide(Size a, Size b) { return floor_divide(a + b - 1, b); }
inline bool may_be_equal(Size a, Size b) { return (a - b).least() <= 0 && (a - b).most() >= 0; }

/// Whether `evaluate` knows the function.
bool applies_to_sizes(Function function);
Size evaluate(Function function, Size a, Size b = {});

inline Size smaller(Size a, Size b) { return evaluate(Function::minimum, a, b); }
inline Size larger(Size a, Size b) { return evaluate(Function::maximum, a, b); }
inline Size floor(Size a) { return evaluate(Function::floor, a); }
Size truncated(Size a);
Size in_float32(Size a);

/// Fails, since the work in hand needs the number that a formula stands for.
[[noreturn]] void refuse_formula(Size size);

/// Different sizes of one table have different texts.
std::string text_of(Size size);

}  // namespace neurtran
