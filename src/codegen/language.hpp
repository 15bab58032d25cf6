// What differs between Fortran and C. Expressions are text, and the four operators of arithmetic are the same in both.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "codegen/index.hpp"
#include "codegen/module.hpp"
#include "codegen/tables.hpp"

namespace neurtran::codegen {

/// A scalar, or a flat array. In a procedure that has lanes, each element of an array has a value for each lane.
struct Variable {
  std::string name;
  DataType type;
  std::optional<std::int64_t> size = std::nullopt;
  bool is_written = true;
};

/// A private procedure.
struct Routine {
  std::string name;
  std::int64_t lanes = 1;  ///< The samples that it takes side by side.
  std::vector<Variable> parameters;
  std::vector<Variable> locals;
  std::vector<std::string> lines;  ///< With their indentation.
};

/// A public procedure. It converts the caller's arrays where it must, and hands them to a routine.
struct Entry {
  struct Parameter {
    std::string name;
    Argument array;  ///< As the caller declares it.
  };

  std::string name;  ///< Without that of the module.
  std::string purpose;
  const Routine* routine;
  std::vector<Parameter> parameters;
  bool takes_block = false;  ///< Each array has a further, fastest axis, along which the samples lie.
};

/// Everything that a module holds.
struct Unit {
  std::vector<std::string> preface;  ///< Lines of comment.
  std::vector<Entry> entries;
  std::vector<const Routine*> routines;  ///< Each comes after those that it calls.
  const Routine* self_test;              ///< It writes the number of its failures.
  const Tables* tables;
  std::optional<std::string> file;  ///< The one that holds the tables, unless the source does.
};

class Language {
 public:
  enum class Logic : std::uint8_t { both, either, negation };

  Language() = default;
  Language(const Language&) = delete;
  Language& operator=(const Language&) = delete;
  virtual ~Language() = default;

  /// It may be infinite or NaN. A negative one is in parentheses.
  virtual std::string real(double value, DataType type) = 0;
  [[nodiscard]] virtual std::string integer(std::int64_t value, DataType type) const = 0;

  /// A function by its name in Fortran, or `power`. Only `abs` and `mod` take integers.
  [[nodiscard]] virtual std::string call(std::string_view function, DataType type,
                                         std::string_view arguments) const = 0;

  /// A real is rounded towards zero, and must fit.
  [[nodiscard]] virtual std::string converted(std::string_view value, DataType to) const = 0;

  /// Both values may be evaluated.
  [[nodiscard]] virtual std::string select(std::string_view condition, std::string_view yes,
                                           std::string_view no) const = 0;
  [[nodiscard]] virtual std::string logic(Logic operation, std::string_view a, std::string_view b = {}) const = 0;

  /// With `has_lanes`, the element of the lane `lane`.
  [[nodiscard]] virtual std::string element(std::string_view array, const Index& index, bool has_lanes) const = 0;
  [[nodiscard]] virtual std::string table(std::string_view name) const = 0;

  /// The argument that passes `count` elements of an array, from `index` on.
  [[nodiscard]] virtual std::string address(std::string_view array, const Index& index, std::int64_t count) const = 0;

  // Each of these is one line.
  [[nodiscard]] virtual std::string statement(std::string_view text) const = 0;
  [[nodiscard]] virtual std::string invocation(std::string_view routine, std::string_view arguments) const = 0;
  [[nodiscard]] virtual std::string comment(std::string_view text) const = 0;
  [[nodiscard]] virtual std::string loop(std::string_view variable, const Index& count) const = 0;
  [[nodiscard]] virtual std::string end_of_loop() const = 0;
  [[nodiscard]] virtual std::string exit_if(std::string_view condition) const = 0;
  [[nodiscard]] virtual std::string branch(std::string_view condition) const = 0;
  [[nodiscard]] virtual std::string end_of_branch() const = 0;

  /// Whether a matrix lies column by column.
  [[nodiscard]] virtual bool stores_columns() const = 0;

  /// The source, and then the header if the language has one. The public names start with `name`.
  virtual std::vector<std::string> texts_of(const Unit& unit, const std::string& name) = 0;
};

std::unique_ptr<Language> make_fortran();
std::unique_ptr<Language> make_c();

/// The shortest digits that give the same finite number, with a point or an exponent.
std::string digits_of(double value, DataType type);

/// The entries of a list, with commas between.
std::string listed(std::span<const std::string> entries);

/// The same entry for the arrays of a host whose reals have this type.
Entry in_precision(Entry entry, DataType type);

/// Whether the routine cannot take the caller's array as it is. The caller's ids count from `origin`.
bool needs_conversion(const Entry::Parameter& given, const Variable& wanted, std::int64_t origin);

}  // namespace neurtran::codegen
