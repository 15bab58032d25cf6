// A network as source that needs nothing but a compiler, with its tangent, its adjoint and its Jacobian.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/data_type.hpp"
#include "graph/printing.hpp"

namespace neurtran::codegen {

/// One sample of an input or an output, as the caller has it.
struct Argument {
  [[nodiscard]] bool is_real() const { return !is_logical && neurtran::is_real(type); }
  [[nodiscard]] std::int64_t size() const { return checked_product(span_of(extents)); }

  std::string name;
  DataType type;
  bool is_logical = false;
  Extents extents;            ///< In row-major order.
  std::int64_t id_count = 0;  ///< If it holds the ids of an embedding, how many there are.
};

struct Network {
  Graph graph;  ///< From the inputs and then the weights to the outputs.
  std::vector<ConstView> weights;
  std::vector<Argument> inputs;
  std::vector<Argument> outputs;
  LayerLabels labels;

  /// For each input, the least and the most that each of its elements usually is. They may be empty.
  std::vector<std::pair<std::vector<double>, std::vector<double>>> ranges;
};

enum class Dialect : std::uint8_t { fortran, c };

struct Module {
  std::string name;
  std::string source;
  std::string header;     ///< Only for C.
  std::string file_name;  ///< Of the weights, if there are too many for the source.
  std::string file;
  std::int64_t stack_bytes = 0;  ///< The most that a prediction, a tangent or an adjoint takes.
};

/// `name` may be any text. It gives the same module for the same arguments.
Module module_of(const Network& network, Dialect dialect, std::string_view name);

}  // namespace neurtran::codegen
