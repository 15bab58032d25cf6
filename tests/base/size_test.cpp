#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <iterator>
#include <optional>
#include <utility>
#include <vector>

#include "base/shape.hpp"
#include "base/size.hpp"
#include "support/harness.hpp"

namespace neurtran::test {
namespace {

using Substitution = std::array<double, 2>;

double plain_value(Function function, double a, double b) {
  switch (function) {
    case Function::add: return a + b;
    case Function::subtract: return a - b;
    case Function::multiply: return a * b;
    case Function::divide: return std::floor(a / b);
    case Function::minimum: return std::min(a, b);
    case Function::maximum: return std::max(a, b);
    case Function::less: return a < b ? 1 : 0;
    case Function::less_equal: return a <= b ? 1 : 0;
    default: return a == b ? 1 : 0;
  }
}

/// The number that a formula stands for, with these extents.
double substituted(Size size, const Substitution& extents) {
  if (size.is_number()) return size.number();
  double sum = 0;
  for (const auto& [atoms, coefficient] : size.formula()->terms) {
    double term = coefficient;
    for (const std::size_t number : atoms) {
      const Atom& atom = size.formula()->table->atom_at(number);
      term *= atom.kind == Atom::axis
                  ? extents[atom.axis_number]
                  : plain_value(atom.applied, substituted(atom.a, extents), substituted(atom.b, extents));
    }
    sum += term;
  }
  return sum;
}

TEST(Size, RandomFormulasKeepTheirValuesAndTheirBounds) {
  using enum Function;
  constexpr std::array functions{add, subtract, multiply, divide, divide, minimum, maximum, less, less_equal, equal};
  Random random(0);
  for (int trial = 0; trial < 2000; ++trial) {
    SizeTable table;
    const Substitution extents{static_cast<double>(random.between(1, 12)), static_cast<double>(random.between(1, 200))};
    std::vector<std::pair<Size, double>> known{{table.axis("h", 0, 0), extents[0]},
                                               {table.axis("w", 0, 1), extents[1]}};
    const auto any = [&] { return known[static_cast<std::size_t>(random.between(0, std::ssize(known) - 1))]; };
    for (int step = 0; step < 5; ++step) {
      const Function function = functions[static_cast<std::size_t>(random.between(0, std::ssize(functions) - 1))];
      const auto number = static_cast<double>(random.between(-3, 9));
      const auto [a, plain_a] = any();
      const auto [b, plain_b] = random.one_in(2) ? any() : std::pair(Size(number), number);
      if (function == divide && plain_b == 0) continue;
      const auto [size, plain] = known.emplace_back(function == divide ? floor_divide(a, b) : evaluate(function, a, b),
                                                    plain_value(function, plain_a, plain_b));
      ASSERT_EQ(substituted(size, extents), plain) << text_of(size) << " in trial " << trial;
      ASSERT_TRUE(size.least() <= plain && plain <= size.most()) << text_of(size) << " in trial " << trial;
    }
  }
}

TEST(Size, EqualFormulasAreRecognised) {
  SizeTable table;
  const Size h = table.axis("h", 0, 0);
  const Size w = table.axis("w", 0, 1);
  EXPECT_EQ(table.axis("h", 1, 2), h);
  EXPECT_NE(h, w);
  EXPECT_EQ((h + 1) * (h - 1), h * h - 1);
  EXPECT_EQ(floor_divide(floor_divide(h, 2), 2), floor_divide(h, 4));
  EXPECT_EQ(floor_divide(h + 2 - 3, 2) + 1, ceil_divide(h, 2));
  EXPECT_EQ(exact_quotient(6 * h * w + 3 * w, 3 * w), 2 * h + 1);
  EXPECT_EQ(exact_quotient(h, 2), std::nullopt);
  EXPECT_FALSE(may_be_equal(h, h - 2));
  EXPECT_TRUE(may_be_equal(h, 2 * floor_divide(h, 2)));
  EXPECT_EQ(Extent(2 * h) * Extent(w), Extent(h) * Extent(2 * w));
}

TEST(Size, AFormulaIsNoNumber) {
  SizeTable table;
  EXPECT_TRUE(fails([&] { (void)table.symbol(Symbol::samples).fixed(); }, Status::unsupported, {"number of samples"}));
  EXPECT_FALSE(table.lacked_number);
  EXPECT_TRUE(fails([&] { (void)(table.axis("width", 0, 0) - 4).fixed(); }, Status::unsupported, {"width - 4"}));
  EXPECT_TRUE(table.lacked_number);
}

}  // namespace

}  // namespace neurtran::test
