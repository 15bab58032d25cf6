// The table of ATen's operators. Those that need the graph are C++ functions here. The many others are written in
// TorchScript, in terms of these and of our layers, in the folder definitions.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "nn/script/tracer.hpp"

namespace neurtran::script {

/// The arguments of an operator, by the places of its parameters. One that is left out is None.
struct Call {
  const Object& operator[](std::size_t place) const { return arguments[place]; }
  [[nodiscard]] bool has(std::size_t place) const { return !arguments[place].is_none(); }

  [[nodiscard]] Tensor& tensor(std::size_t place = 0) const { return arguments[place].tensor(); }
  [[nodiscard]] Data data(std::size_t place = 0) const { return tracer.data_of(arguments[place]); }
  [[nodiscard]] Objects& items(std::size_t place = 0) const { return arguments[place].list().items; }
  [[nodiscard]] Size size(std::size_t place, Size usual = 0) const {
    return has(place) ? tracer.number_of(arguments[place]).value : usual;
  }
  [[nodiscard]] bool flag(std::size_t place) const { return size(place).number() != 0; }
  [[nodiscard]] std::size_t axis(std::size_t place, std::size_t rank) const {
    return has(place) ? tracer.axis_of(arguments[place], rank) : 0;
  }
  [[nodiscard]] Type type(std::size_t place, Type usual) const {
    return has(place) ? tracer.type_of(arguments[place]) : usual;
  }

  /// A new tensor.
  [[nodiscard]] Object give(const Data& data) const { return tracer.tensor(data); }

  Tracer& tracer;
  std::string_view name;
  Objects arguments;
};

struct Native {
  enum Trait : std::uint8_t {
    plain,
    takes_any,      ///< A builtin that also serves tensors and unknown values.
    changes_first,  ///< The same, and it changes the container that is its first argument.
    views,          ///< An operator whose result may share the elements of its first argument.
    sums_batch,     ///< An operator that may add up the samples.
  };

  std::string_view names;       ///< With blanks between. Those that start with `our_` serve only the definitions.
  std::string_view parameters;  ///< The same. A last `*` takes any further arguments.
  Object (*call)(const Call&);
  Trait trait = plain;
};

using Natives = std::span<const Native>;

// Python's functions of numbers, texts and containers. They serve where no argument is a tensor.
Natives number_builtins();
Natives container_builtins();
Natives program_builtins();

// The operators on tensors.
Natives arithmetic_operators();
Natives view_operators();
Natives layer_operators();

/// The TorchScript of the other operators. One whose result may share the elements of an argument has the type `view`,
/// and one that draws random numbers the type `random`.
extern const std::string_view element_definitions;
extern const std::string_view shape_definitions;
extern const std::string_view index_definitions;
extern const std::string_view reduction_definitions;
extern const std::string_view product_definitions;
extern const std::string_view field_definitions;
extern const std::string_view sequence_definitions;
std::vector<std::string_view> all_definitions();

/// What a name stands for. It may be a builtin and an operator on tensors too.
struct Meaning {
  std::string_view name;  ///< An alias has that of its original.
  const Native* builtin = nullptr;
  const Native* native = nullptr;
  const Procedure* definition = nullptr;
};

/// Null if the name is unknown.
const Meaning* meaning_of(std::string_view name);

/// Calls a native with arguments by place and by name.
Object call_native(const Native& native, std::string_view name, const Arguments& arguments, Tracer& tracer);

/// Whether the option of this name, such as `device`, means nothing here.
bool is_idle_option(std::string_view name);

/// Whether two objects are equal, which may be a formula.
Size are_equal(Tracer& tracer, const Object& a, const Object& b, int depth = 0);

/// The entry with this key, or null.
Dictionary::Entry* find_entry(Tracer& tracer, Dictionary& dictionary, const Object& key);

}  // namespace neurtran::script
