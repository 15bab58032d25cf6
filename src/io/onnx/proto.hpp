// The messages of an ONNX file, as far as neurtran reads them. Texts and raw data point into the file's bytes.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/array.hpp"
#include "neurtran/description.hpp"

namespace neurtran::io::onnx {

// ONNX's numbers for element types.
inline constexpr std::int64_t float32_type = 1;
inline constexpr std::int64_t int64_type = 7;
inline constexpr std::int64_t bool_type = 9;

inline constexpr std::string_view classical_domain = "ai.onnx.ml";

inline constexpr std::int64_t max_file_bytes = (std::int64_t{1} << 31) - 1;

using Entries = std::map<std::string_view, std::string_view>;

/// Empty if there is no such key.
std::string_view entry_of(const Entries& entries, std::string_view key);

struct Tensor {
  std::string_view name;
  std::int64_t element_type = 0;
  std::vector<std::int64_t> dims;
  std::optional<std::string_view> raw_data;
  std::vector<double> reals;
  std::vector<std::int64_t> integers;
  bool is_initializer = false;
  bool is_external = false;
  Entries external_data;
  std::string_view note;
  Entries metadata;           ///< With that of the graph's description of the same value.
  std::string_view original;  ///< The constant of which an Identity node has made this copy.
};

struct Graph;

struct Node {
  std::string_view name;
  std::string_view op_type;
  std::string_view domain;
  std::vector<std::string_view> inputs;
  std::vector<std::string_view> outputs;
  Attributes attributes;  ///< Texts have blanks between them. A tensor or a graph is an empty list.
  std::map<std::string_view, Tensor> tensors;
  std::map<std::string_view, std::shared_ptr<const Graph>> graphs;
  Entries references;  ///< For an attribute that stands for one of the function around the node, the name of that.
  std::string_view overload;
  Attributes own_attributes;  ///< neurtran's, which stand for nodes or inputs that were folded into this one.
  Entries metadata;
  bool is_marker = false;  ///< `flatten` has made it.

  [[nodiscard]] bool is_standard() const { return domain.empty() || domain == "ai.onnx"; }

  /// A node need not have a name, but its outputs do.
  [[nodiscard]] std::string_view label() const { return name.empty() && !outputs.empty() ? outputs[0] : name; }
};

/// With their count behind it, the doc string of an input of ids. Fortran counts those from 1, and other integers from
/// 0.
inline constexpr std::string_view ids_note = "neurtran id_count: ";

/// With a number behind it, the doc string of an output that says which axis holds its classes.
inline constexpr std::string_view channels_note = "neurtran channels: ";

/// The key in a file's metadata for the name of a column of an input or an output, such as "neurtran input 0 column 2".
std::string column_key(bool is_input, std::size_t array, std::size_t column);

struct ValueInfo {
  std::string_view name;
  std::string_view note;
  std::int64_t element_type = 0;
  bool has_shape = false;
  std::vector<std::int64_t> dims;           ///< -1 where one is not a positive number.
  std::vector<std::string_view> dim_names;  ///< Empty where one has none.
  Entries metadata;
};

struct Graph {
  std::vector<Node> nodes;
  std::map<std::string_view, Tensor> constants;  ///< The initialisers, and later the Constant nodes too.
  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> outputs;
  Entries metadata;  ///< In a file, the model's too.
};

struct LocalFunction {
  Node
      signature;  ///< It has the names of the function, its inputs and its outputs, and the defaults of its attributes.
  std::vector<Node> nodes;
};

struct File : Graph {
  std::string_view producer;
  std::int64_t opset = 0;                                              ///< Of the default domain, if it uses that.
  std::map<std::array<std::string_view, 3>, LocalFunction> functions;  ///< By their domains, names and overloads.
  std::list<std::string> made_names;                                   ///< Of values that are not in the file.
};

File parse(std::string_view contents);

[[noreturn]] void refuse_attribute(std::string_view name, std::string_view op_type);

/// neurtran's type for one of ONNX's element type numbers. `owner` serves the error for one that it lacks.
DataType data_type(std::int64_t element_type, const Text& owner);

/// The reverse.
std::int64_t element_type(DataType type);

bool holds_reals(std::int64_t element_type);
bool is_one_number(const Tensor& tensor);

/// The name of the constant of which `name` is a copy, or else `name`.
std::string_view original_of(const File& file, std::string_view name);

/// The values of a tensor. External data must lie in the folder of the file `model`, or below it.
Array read_values(const Tensor& tensor, const std::filesystem::path& model);

}  // namespace neurtran::io::onnx
