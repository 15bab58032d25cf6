// The syntax of TorchScript, which is a small subset of Python.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace neurtran::script {

inline constexpr std::int64_t max_source_bytes = 16 << 20;
inline constexpr int max_syntax_depth = 100;

struct Term {
  enum Kind : std::uint8_t {
    none,
    truth,
    integer,
    real,
    imaginary,
    text,
    name,
    global,     ///< A dotted name that starts with `torch`, `ops`, `neurtran` or `__torch__`.
    attribute,  ///< `words` of the one part.
    call,       ///< The first part, called on the others.
    operation,  ///< The operator `words` on the parts. Infix operators and subscripts are such.
    keyword,    ///< The argument `words` of a call.
    list,
    tuple,
    dictionary,  ///< Its parts are a key, its value, the next key, and so on.
    choice,      ///< The parts are a condition and the two results.
    conjunction,
    disjunction,
    comprehension,  ///< The parts are an element, its variable, the range of that, and perhaps a condition.
  };

  Kind kind = none;
  std::string words;
  std::vector<Term> parts;
  double number = 0;
};

struct Statement {
  enum Kind : std::uint8_t {
    evaluate,
    assign,  ///< The parts are a target and a value.
    branch,
    for_each,  ///< The parts are a target and a range.
    repeat,
    with,
    give,
  };

  Kind kind = evaluate;
  std::vector<Term> parts;
  std::vector<Statement> body;
  std::vector<Statement> otherwise;
  std::size_t line = 0;  ///< In its file, from 1.
  std::string label;     ///< The comment at the end of its line. Messages show it in place of the line.
};

using Statements = std::vector<Statement>;

struct Parameter {
  std::string name;
  Term type;
  std::optional<Term> usual;  ///< Its default.
  bool takes_rest = false;
};

struct Procedure {
  std::string name;  ///< With its class, if it has one.
  std::vector<Parameter> parameters;
  Term result;  ///< Its type.
  Statements body;
};

template <class T>
using ByName = std::map<std::string, T, std::less<>>;

struct Class {
  bool is_named_tuple = false;
  std::vector<std::string> fields;
  ByName<Term> constants;
  ByName<Procedure> methods;
};

/// A line such as `namespace "__torch__.model"` stands for the start of a file. It qualifies the names that follow.
struct Program {
  ByName<Procedure> functions;
  ByName<Class> classes;
  std::vector<std::pair<std::string, std::string>> aliases;  ///< From lines such as `alias clip = clamp`.
};

Program parse_program(std::string_view source);

/// A literal for any text, which stays on one line.
std::string text_literal(std::string_view text);

}  // namespace neurtran::script
