// The values of a TorchScript program while it is turned into a graph.
#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <optional>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "base/size.hpp"
#include "nn/script/scalar_type.hpp"
#include "nn/script/syntax.hpp"

namespace neurtran::script {

class Tensor;
struct List;
struct Dictionary;

/// Python's bool, int, float or complex. It is a formula if it follows from a free extent or from the batch.
struct Number {
  Size value;
  Category category = Category::integer;
  double imaginary = 0;
};

/// The name of an operator, a function or a class.
struct Global {
  std::string_view name;
};

/// A variable on a way that does not use it.
struct Uninitialized {};

/// What cannot be known: in a survey all that follows from tensors, and else what follows from an unsupported operator.
struct Unknown {
  std::optional<std::size_t> operand;  ///< The operand of the layer of which it is a view.
  bool may_be_none = false;
  bool is_container_of_inputs = false;  ///< It is the argument `operand`, whose entries a survey is to find.
};

/// This is thrown where the contents of an `Unknown` are needed. The result of the operator in hand is then unknown
/// too.
struct NotKnown : std::exception {};

/// The `Tracer` owns whatever an object points to.
struct Object : std::variant<std::monostate, Number, std::string_view, Tensor*, List*, Dictionary*, Global,
                             Uninitialized, Unknown> {
  using variant::variant;

  template <class T>
  [[nodiscard]] bool is() const {
    return std::holds_alternative<T>(*this);
  }
  [[nodiscard]] bool is_none() const { return is<std::monostate>(); }

  /// These fail, saying what it is instead.
  [[nodiscard]] const Number& number() const;
  [[nodiscard]] std::string_view text() const;
  [[nodiscard]] Tensor& tensor() const;
  [[nodiscard]] List& list() const;
  [[nodiscard]] Dictionary& dictionary() const;

  [[nodiscard]] std::string_view kind() const;
};

using Objects = std::vector<Object>;

/// A list or a tuple.
struct List {
  Objects items;
  bool is_tuple = false;
  const Class* named_by = nullptr;
  bool is_unknown = false;  ///< It has changed on a way that may not be taken.
  bool is_stored = false;   ///< It is an attribute of a module, which outlives the call.
};

/// A dictionary, or the attributes of an instance.
struct Dictionary {
  struct Entry {
    Object key;
    Object value;
    bool was_read = false;  ///< Before it was set.
    bool was_set = false;
  };

  std::vector<Entry> entries;
  const Class* instance_of = nullptr;
  std::optional<std::string_view> path;  ///< Of a module, which outlives the call.
  bool is_unknown = false;
  bool is_stored = false;
};

struct Arguments {
  Objects positional;
  std::vector<std::pair<std::string_view, Object>> named;
};

inline Object truth(Size value) { return Number{value, Category::truth}; }
inline Object truth(bool value) { return truth(Size(value ? 1 : 0)); }
inline Object whole(Size value) { return Number{value}; }
inline Object whole(Type type) { return whole(static_cast<int>(type)); }
inline Object real(Size value) { return Number{value, Category::real}; }

}  // namespace neurtran::script
