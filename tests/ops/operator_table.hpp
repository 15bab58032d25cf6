#pragma once

#include <functional>
#include <ostream>
#include <string>
#include <vector>

#include "graph/builder.hpp"
#include "support/harness.hpp"

namespace neurtran::test {

/// In the shapes of a row, this stands for the number of samples.
inline constexpr Extent n = sample_count;

/// One use of an operator, with the plain code that says what it must give.
struct Row {
  std::string name;
  std::vector<Shape> inputs;
  std::function<Value(const Values&)> build;
  std::function<Tensor(const Tensors&)> expected;
  double least = -2;  ///< The inputs lie between this and 2.

  friend std::ostream& operator<<(std::ostream& stream, const Row& row) { return stream << row.name; }
};

std::vector<Row> operator_table();

/// The rows for groups, transposed convolutions and each kernel of a convolution.
std::vector<Row> convolution_rows();

std::vector<Row> loop_rows();

/// The CPU has kernels for these. A device has them for the attentions, and uses the definitions of the others.
std::vector<Row> composite_rows();

// A device has one kernel for each of these, and for each of their derivatives. The attentions have heads of usual
// sizes.
std::vector<Row> chain_rows();
std::vector<Row> cell_rows();
std::vector<Row> attention_rows();

}  // namespace neurtran::test
