// C99, which is also C++, CUDA and HIP.
#include <algorithm>
#include <cmath>
#include <limits>
#include <locale>
#include <map>
#include <set>

#include "base/data_type.hpp"
#include "base/replaced.hpp"
#include "codegen/language.hpp"
#include "codegen/names.hpp"

namespace neurtran::codegen {
namespace {

// In these texts `@` stands for the name that the public functions start with, and `^` for that in capitals.
constexpr std::string_view c_declarations = R"(#ifndef ^_DECLARED
#define ^_DECLARED

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined __CUDACC__ || defined __HIPCC__
#define ^_ANYWHERE __host__ __device__
#else
#define ^_ANYWHERE
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Reads the weights, unless they are in the source. Call it before any other function, and from one thread. With NULL for the
   path it looks in the working directory. It gives NULL, or else what went wrong. */
const char* @_load(const char* path);

#ifdef _OPENMP
#pragma omp declare target
#endif
$PROTOTYPES
#ifdef _OPENMP
#pragma omp end declare target
#endif

#ifdef __cplusplus
}
#endif

#endif
)";

constexpr std::string_view c_routine_mark = "#ifdef _OPENACC\n#pragma acc routine seq\n#endif\n";

// A static variable within a function is the one way to give a host and a device the same values from one list.
constexpr std::string_view c_stored_tables = R"(
#if defined __CUDACC__ || defined __HIPCC__
static ^_ANYWHERE const struct @_tables* @_constants(void) {
#endif
static const struct @_tables @_stored = {
$VALUES};
#if defined __CUDACC__ || defined __HIPCC__
  return &@_stored;
}
#define ^_TABLES (*@_constants())
#else
#define ^_TABLES @_stored
#endif
#ifdef _OPENACC
#pragma acc declare copyin(@_stored)
#endif
)";

constexpr std::string_view c_loaded_tables = R"(
static struct @_tables @_stored;
#if defined __CUDACC__ || defined __HIPCC__
static __device__ struct @_tables @_on_device;
#endif
#if defined __CUDA_ARCH__ || defined __HIP_DEVICE_COMPILE__
#define ^_TABLES @_on_device
#else
#define ^_TABLES @_stored
#endif
#ifdef _OPENACC
#pragma acc declare create(@_stored)
#endif
)";

constexpr std::string_view c_loading_nothing = R"(
const char* @_load(const char* path) {
  (void)path;
  return NULL;
}
)";

// The checksum starts from the first byte of a 1, and so fails where the bytes of a number have another order.
constexpr std::string_view c_loading_file = R"(
static bool @_take(void* to, size_t length, FILE* file, int64_t* checksum) {
  if (fread(to, 1, length, file) != length) return false;
  for (size_t i = 0; i < length; ++i) *checksum = (257 * *checksum + ((const unsigned char*)to)[i]) % 2147483647;
  return true;
}

const char* @_load(const char* path) {
  const int32_t one = 1;
  int64_t checksum = *(const unsigned char*)&one;
  char mark[$MARK];
  if (@_stored.is_loaded) return NULL;
  FILE* const file = fopen(path != NULL ? path : "$FILE", "rb");
  if (file == NULL) return "the file of the weights cannot be opened";
  bool is_whole = @_take(mark, sizeof mark, file, &checksum);
$READING  fclose(file);
  if (!is_whole || checksum != $CHECKSUM) return "the file does not hold the weights of this source";
  @_stored.is_loaded = true;
#if defined __HIPCC__
  @_stored.is_loaded = hipMemcpyToSymbol(HIP_SYMBOL(@_on_device), &@_stored, sizeof @_stored) == hipSuccess;
#elif defined __CUDACC__
  @_stored.is_loaded = cudaMemcpyToSymbol(@_on_device, &@_stored, sizeof @_stored) == cudaSuccess;
#elif defined _OPENACC
#pragma acc update device(@_stored)
#elif defined _OPENMP
#pragma omp target update to(@_stored)
#endif
  return @_stored.is_loaded ? NULL : "the weights cannot be copied to the device";
}
)";

std::string c_type(DataType type) {
  return type == DataType::float32   ? "float"
         : type == DataType::float64 ? "double"
         : type == DataType::int64   ? "int64_t"
                                     : "int32_t";
}

class C final : public Language {
 public:
  std::string real(double value, DataType type) override {
    if (std::isnan(value)) return converted("NAN", type);
    const bool is_infinite = std::isinf(type == DataType::float32 ? static_cast<float>(value) : value);
    if (is_infinite) return converted(value < 0 ? "-INFINITY" : "INFINITY", type);
    const std::string text = digits_of(value, type) + (type == DataType::float32 ? "f" : "");
    return std::signbit(value) ? spell("(", text, ")") : text;
  }

  [[nodiscard]] std::string integer(std::int64_t value, DataType /*type*/) const override {
    return value == std::numeric_limits<std::int64_t>::min() ? "INT64_MIN"
           : value < 0                                       ? spell("(", value, ")")
                                                             : spell(value);
  }

  [[nodiscard]] std::string call(std::string_view function, DataType type, std::string_view arguments) const override {
    if (!is_real(type))
      return function == "abs" ? spell("llabs(", arguments, ")") : spell("(", replaced(arguments, ", ", " % "), ")");
    static const std::map<std::string_view, std::string_view> others{
        {"abs", "fabs"},    {"mod", "fmod"},  {"sign", "copysign"}, {"aint", "trunc"},
        {"anint", "round"}, {"power", "pow"}, {"min", "fmin"},      {"max", "fmax"}};
    return spell(others.contains(function) ? others.at(function) : function, type == DataType::float32 ? "f(" : "(",
                 arguments, ")");
  }

  [[nodiscard]] std::string converted(std::string_view value, DataType to) const override {
    return spell("(", c_type(to), ")(", value, ")");
  }
  [[nodiscard]] std::string select(std::string_view condition, std::string_view yes,
                                   std::string_view no) const override {
    return spell("(", condition, " ? ", yes, " : ", no, ")");
  }
  [[nodiscard]] std::string logic(Logic operation, std::string_view a, std::string_view b) const override {
    return operation == Logic::negation ? spell("!(", a, ")")
                                        : spell("(", a, operation == Logic::both ? " && " : " || ", b, ")");
  }
  [[nodiscard]] std::string element(std::string_view array, const Index& index, bool has_lanes) const override {
    return has_lanes ? spell(array, "[lane + lanes*(", index.text(), ")]") : spell(array, "[", index.text(), "]");
  }
  [[nodiscard]] std::string table(std::string_view name) const override { return spell("^_TABLES.", name); }
  [[nodiscard]] std::string address(std::string_view array, const Index& index, std::int64_t /*count*/) const override {
    return spell("&", element(array, index, false));
  }
  [[nodiscard]] std::string statement(std::string_view text) const override { return spell(text, ";"); }
  [[nodiscard]] std::string invocation(std::string_view routine, std::string_view arguments) const override {
    return spell("@_", routine, "(", arguments, ");");
  }
  [[nodiscard]] std::string comment(std::string_view text) const override { return spell("/* ", text, " */"); }
  [[nodiscard]] std::string loop(std::string_view variable, const Index& count) const override {
    return spell("for (", variable, " = 0; ", variable, " < ", count.text(), "; ++", variable, ") {");
  }
  [[nodiscard]] std::string end_of_loop() const override { return "}"; }
  [[nodiscard]] std::string exit_if(std::string_view condition) const override {
    return spell("if (", condition, ") break;");
  }
  [[nodiscard]] std::string branch(std::string_view condition) const override {
    return spell("if (", condition, ") {");
  }
  [[nodiscard]] std::string end_of_branch() const override { return "}"; }
  [[nodiscard]] bool stores_columns() const override { return false; }

  std::vector<std::string> texts_of(const Unit& unit, const std::string& name) override {
    std::string prototypes;
    std::string functions;
    for (const Routine* const routine : unit.routines) functions += private_function(*routine);
    const auto add = [&](const std::string& purpose, const std::string& head, const std::string& body) {
      prototypes += spell("\n", comment(purpose), "\n", c_routine_mark, "^_ANYWHERE ", head, ";\n");
      functions += spell("\n^_ANYWHERE ", head, " {\n", body, "}\n");
    };
    for (const Entry& entry : unit.entries) {
      for (const DataType type : {DataType::float32, DataType::float64}) {
        const Entry own = in_precision(entry, type);
        add(entry.purpose, public_head(own, type), public_body(own, unit));
      }
    }
    add("Whether the functions give the stored results for the stored inputs, on this machine and with these flags.",
        "bool @_self_test(void)",
        spell("  int32_t failures = 1;\n  ", unit.file ? "if (^_TABLES.is_loaded) " : "",
              invocation(unit.self_test->name, "&failures"), "\n  return failures == 0;\n"));
    std::string header;
    for (const std::string& line : unit.preface) header += comment(line) + "\n";
    header += replaced(c_declarations, "$PROTOTYPES", prototypes);
    const std::string source =
        spell(header,
              "\n#include <math.h>\n#include <stdio.h>\n#include <stdlib.h>\n#ifdef __HIPCC__\n#include "
              "<hip/hip_runtime.h>\n#endif\n",
              "\n#ifdef _OPENMP\n#pragma omp declare target\n#endif\n", tables_of(unit), functions,
              "\n#ifdef _OPENMP\n#pragma omp end declare target\n#endif\n", loading(unit));
    std::string capitals = name;
    for (char& letter : capitals) letter = std::toupper(letter, std::locale::classic());
    return {replaced(replaced(source, "@", name), "^", capitals), replaced(replaced(header, "@", name), "^", capitals)};
  }

 private:
  std::string tables_of(const Unit& unit) {
    constexpr std::int64_t in_line = 4;
    std::string members;
    std::string values;
    for (const Tables::Table& table : unit.tables->all()) {
      const DataType type = table.type;
      members += spell("  ", c_type(type), " ", table.name, "[", table.size(), "];\n");
      if (unit.file) continue;
      values += "  {";
      for (std::int64_t i = 0; i < table.size(); ++i)
        values += spell(i % in_line == 0 ? "\n    " : " ",
                        is_real(type) ? real(table.real_at(i), type) : integer(table.integer_at(i), type), ",");
      values += "\n  },\n";
    }
    return spell("\nstruct @_tables {\n", members, unit.file ? "  bool is_loaded;\n" : "", "};\n",
                 unit.file ? std::string(c_loaded_tables) : replaced(c_stored_tables, "$VALUES", values));
  }

  static std::string loading(const Unit& unit) {
    if (!unit.file) return std::string(c_loading_nothing);
    std::string reading;
    for (const Tables::Table& table : unit.tables->all())
      reading += spell("  is_whole = is_whole && @_take(@_stored.", table.name, ", sizeof @_stored.", table.name,
                       ", file, &checksum);\n");
    const std::string text =
        replaced(replaced(c_loading_file, "$READING", reading), "$MARK", spell(Tables::file_mark.size()));
    return replaced(replaced(text, "$CHECKSUM", spell(checksum_of(unit.tables->file()))), "$FILE", *unit.file);
  }

  static std::string private_function(const Routine& routine) {
    std::string body;
    std::string code;
    std::string past_first_words;  // A variable that is only assigned to is not among them.
    for (const std::string& line : routine.lines) {
      body += spell("  ", line, "\n");
      const std::size_t start = line.find_first_not_of(' ');
      if (start == std::string::npos || line.substr(start, 2) == "/*") continue;
      code += line + "\n";
      past_first_words += line.substr(std::min(line.find_first_of(" [(", start), line.size())) + "\n";
    }
    std::vector<std::string> parameters;
    std::string declarations = routine.lanes > 1 ? spell("  enum { lanes = ", routine.lanes, " };\n") : "";
    for (const Variable& one : routine.locals)
      declarations += spell("  ", c_type(one.type), " ", one.name,
                            one.size ? spell("[", *one.size * routine.lanes, "]") : "", ";\n");
    for (const Variable& one : routine.parameters)
      parameters.push_back(spell(one.is_written ? "" : "const ", c_type(one.type), "* __restrict ", one.name));
    const std::set<std::string> read = words_of(past_first_words);
    for (const Variable& one : routine.locals)
      declarations += read.contains(one.name) ? "" : spell("  (void)", one.name, ";\n");
    const std::set<std::string> used = words_of(code);
    for (const Variable& one : routine.parameters)
      declarations += used.contains(one.name) ? "" : spell("  (void)", one.name, ";\n");
    return spell("\n", c_routine_mark, "static ^_ANYWHERE void @_", routine.name, "(", listed(parameters), ") {\n",
                 declarations, "\n", body, "}\n");
  }

  static std::string type_of(const Argument& array) { return array.is_logical ? "bool" : c_type(array.type); }

  static std::string public_head(const Entry& entry, DataType type) {
    std::vector<std::string> parameters;
    if (entry.takes_block) parameters.emplace_back("size_t columns");
    for (std::size_t i = 0; i < entry.parameters.size(); ++i) {
      const auto& [name, array] = entry.parameters[i];
      std::string shape;
      for (const std::int64_t extent : array.extents) shape += spell("[", extent, "]");
      if (entry.takes_block) shape += "[columns]";
      parameters.push_back(spell(entry.routine->parameters[i].is_written ? "" : "const ", type_of(array), "* ", name,
                                 " /* ", shape.empty() ? "[1]" : shape, " */"));
    }
    return spell("void @_", entry.name, type == DataType::float64 ? "_double(" : "(", listed(parameters), ")");
  }

  std::string public_body(const Entry& entry, const Unit& unit) {
    const Routine& routine = *entry.routine;
    const std::string indent = entry.takes_block ? "    " : "  ";
    std::vector<std::string> arguments;
    std::string locals;
    std::string spoiling;
    std::string before;
    std::string after;
    for (std::size_t i = 0; i < entry.parameters.size(); ++i) {
      const auto& [name, array] = entry.parameters[i];
      const Variable& own = routine.parameters[i];
      const std::string nothing = array.is_real()    ? real(std::numeric_limits<double>::quiet_NaN(), array.type)
                                  : array.is_logical ? "false"
                                                     : "-1";
      if (own.is_written)
        spoiling += spell("    for (size_t i = 0; i != ", array.size(), entry.takes_block ? " * columns" : "",
                          "; ++i) ", name, "[i] = ", nothing, ";\n");
      const bool has_copy = entry.takes_block || needs_conversion(entry.parameters[i], own, 0);
      const std::string copy = arguments.emplace_back(has_copy ? spell("own", i + 1) : name);
      if (!has_copy) continue;
      locals += spell("  ", c_type(own.type), " ", copy, "[", std::max<std::int64_t>(1, array.size() * routine.lanes),
                      "];\n");
      std::string line = spell(indent, "for (size_t i = 0; i != ", array.size(), "; ++i) ");
      if (entry.takes_block)
        line += spell("for (size_t lane = 0; lane < ", own.is_written ? "count" : spell(routine.lanes), "; ++lane) ");
      const std::string here = entry.takes_block ? spell(copy, "[", routine.lanes, " * i + lane]") : copy + "[i]";
      const std::string there = !entry.takes_block ? name + "[i]"
                                                   : spell(name, "[columns * i + first + ",
                                                           own.is_written ? "lane]" : "(lane < count ? lane : 0)]");
      if (own.is_written)
        after += spell(line, there, " = ", array.is_logical ? here + " > 0" : converted(here, array.type), ";\n");
      if (!own.is_written) before += spell(line, here, " = ", converted(there, own.type), ";\n");
    }
    std::string body = spell(before, indent, invocation(routine.name, listed(arguments)), "\n", after);
    if (entry.takes_block) {
      body = spell("  for (size_t first = 0; first < columns; first += ", routine.lanes,
                   ") {\n    const size_t count = columns - first < ", routine.lanes,
                   " ? columns - first : ", routine.lanes, ";\n", body, "  }\n");
    }
    return spell(locals, unit.file ? spell("  if (!^_TABLES.is_loaded) {\n", spoiling, "    return;\n  }\n") : "",
                 body);
  }
};

}  // namespace

std::unique_ptr<Language> make_c() { return std::make_unique<C>(); }

}  // namespace neurtran::codegen
