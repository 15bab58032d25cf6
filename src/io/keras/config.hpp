// The architecture of a Keras model, as one tree for every dialect of its JSON.
#pragma once

#include <compare>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/array.hpp"
#include "io/json.hpp"
#include "io/keras/release.hpp"

namespace neurtran::io::keras {

using Integers = std::vector<std::int64_t>;

/// A result of one call of a layer of the same model.
struct Reference {
  std::string layer;
  std::int64_t call;
  std::int64_t result;
  std::string key;   ///< Its key, if it lies in a dictionary of inputs, outputs or arguments.
  std::string path;  ///< The keys of all the dictionaries around it, each after a slash.
};

/// A tensor, or else a constant.
struct Argument {
  std::optional<Reference> tensor;
  Json constant;
  std::string keyword;              ///< It is empty for one that comes by its place.
  std::size_t position = 0;         ///< That place.
  std::ptrdiff_t item = 0;          ///< Its place in a list, which counts each None too.
  bool is_among_constants = false;  ///< That list holds constants too.
};

struct Invocation {
  std::vector<Argument> arguments;  ///< Flattened, with any initial state last.
  std::vector<Json> options;        ///< The keyword arguments that are constants, but not `None`.
};

struct Node;

/// A layer within a model or a wrapper, or a cell within a recurrent layer.
struct Member {
  std::shared_ptr<Node> node;  ///< Several models may have the same one.
  std::string name;
  std::vector<Invocation> invocations;  ///< In a functional model.
};

/// A layer, an operation or a model.
struct Node {
  [[nodiscard]] bool is_model() const { return kind == "Functional" || kind == "Sequential"; }
  [[nodiscard]] bool is_operation() const { return kind.starts_with("op "); }
  [[nodiscard]] bool has_heads() const { return kind == "MultiHeadAttention" || kind == "GroupedQueryAttention"; }

  std::string class_name;
  /// The class, with "ND" for its rank. An operation has "op " and its name, as `bare_word` gives it. Empty for what is
  /// not a part of Keras.
  std::string kind;
  std::size_t spatial_rank = 0;
  Json config;
  Json built_for;          ///< The shape of its input, if the file gives it.
  bool is_custom = false;  ///< It is the code of the model's author.
  bool is_frozen = false;
  bool is_turned = false;  ///< It is the backward half of a Bidirectional, and `config` is that of the forward half.
  std::vector<Member> members;
  std::vector<Reference> inputs;
  std::vector<Reference> outputs;

  std::int64_t size = 1;  ///< The calls of layers in one call of it, where a merge of many counts as many.
  std::size_t depth = 1;

  std::int64_t uses = 0;  ///< Its calls, in one call of the whole model.
  std::vector<Array> variables;
};

/// `serialized` has a `class_name` and a `config`.
std::shared_ptr<Node> parse_node(const Json& serialized, const Release& release);

/// A layer's `dtype` is a name, or a policy that has one.
std::string_view type_name(const Json& config);

/// Without the object that Keras wraps around a tuple, an array or a number of NumPy's.
Json unwrapped(const Json& value);

/// One integer or a list of them, each small enough to compute with.
Integers integers_of(const Json& value);

/// A number, or lists of them.
Array array_of(const Json& value);

}  // namespace neurtran::io::keras
