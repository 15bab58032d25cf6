#include <algorithm>
#include <limits>
#include <ranges>
#include <sstream>

#include "base/data_type.hpp"
#include "base/messages.hpp"
#include "base/replaced.hpp"
#include "codegen/fortran.hpp"
#include "codegen/names.hpp"

namespace neurtran::codegen {
namespace {

constexpr std::string_view on_devices = "    !$omp declare target\n    !$acc routine seq\n";

constexpr std::string_view loading_nothing = R"(
  !> The weights are in this source, so there is nothing to read. A larger network's module needs this call.
  subroutine @_load(path, stat, errmsg)
    character(*), intent(in), optional :: path
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg

    if (present(stat)) stat = 0
    if (present(path) .or. present(errmsg)) return
  end subroutine @_load
)";

// It reads bytes, which no option for the order of a file's bytes changes. The checksum starts from the first byte of
// a 1.
constexpr std::string_view loading_file = R"text(
  !> Reads the weights, by default from $FILE in the working directory.
  !> Call it before any other procedure, and outside parallel regions. Without `stat`, a failure stops the program.
  subroutine @_load(path, stat, errmsg)
    character(*), intent(in), optional :: path
    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
    character(:), allocatable :: file, problem
    integer(int8) :: bytes(8192)
    integer(int64) :: checksum
    integer :: unit, status, first, count, at

    if (present(stat)) stat = 0
    if (is_loaded) return
    file = "$FILE"
    if (present(path)) file = trim(path)
    problem = " cannot be opened"
    open (newunit=unit, file=file, access="stream", form="unformatted", action="read", status="old", iostat=status)
    if (status == 0) then
      problem = " does not hold the weights of this module"
      checksum = int(transfer(1_int32, 0_int8), int64)
      call take($MARK)
$READING      close (unit)
      is_loaded = status == 0 .and. checksum == $CHECKSUM_int64
    end if
    if (is_loaded) then
$UPDATES      !$omp target update to(is_loaded)
      !$acc update device(is_loaded)
      return
    end if
    if (present(errmsg)) errmsg = "@_load: " // file // problem
    if (present(stat)) then
      stat = 1
    else
      write (error_unit, "(3a)") "@_load: ", file, problem
      error stop 1
    end if

  contains

    subroutine take(length)
      integer, intent(in) :: length
      integer :: i

      bytes = 0_int8
      if (status == 0) read (unit, iostat=status) bytes(:length)
      do i = 1, length
        checksum = mod(257 * checksum + iand(int(bytes(i), int64), 255_int64), 2147483647_int64)
      end do
    end subroutine take

  end subroutine @_load
)text";

constexpr std::string_view reading_table = R"(      do first = 0, $LAST, 1024
        count = min(1024, $LAST + 1 - first)
        call take($BYTES * count)
        do at = 0, count - 1
          $NAME(first + at) = transfer(bytes($BYTES * at + 1:$BYTES * at + $BYTES), $NAME(0))
        end do
      end do
)";

std::string fortran_type(DataType type) {
  return type == DataType::int32 ? "integer" : spell(is_real(type) ? "real(" : "integer(", Fortran::kind_of(type), ")");
}

/// In Fortran's order. A sample that is one number has the extent 1.
std::vector<std::string> axes_of(const Argument& array) {
  std::vector<std::string> axes;
  for (const std::int64_t extent : std::views::reverse(array.extents)) axes.push_back(spell(extent));
  if (axes.empty()) axes.emplace_back("1");
  return axes;
}

std::string colons(const Argument& array) { return listed(std::vector<std::string>(axes_of(array).size(), ":")); }

/// Continues the statements that are longer than a line. Comments and directives never are.
std::string wrapped(const std::string& text) {
  constexpr std::size_t longest = 130;
  constexpr std::size_t most_indented = 40;
  std::istringstream lines(text);
  std::string result;
  for (std::string line; std::getline(lines, line);) {
    const std::size_t start = std::min(line.find_first_not_of(' '), line.size());
    line.erase(0, start - std::min(start, most_indented));
    while (line.size() > longest) {
      const std::size_t gap = line.rfind(' ', longest - 2);
      result += line.substr(0, gap) + " &\n";
      line = std::string(std::min(start, most_indented) + 4, ' ') + line.substr(gap + 1);
    }
    result += line + "\n";
  }
  return result;
}

/// In its texts, `@` stands for the name that the public procedures start with.
class FortranModule {
 public:
  FortranModule(Fortran& language, const Unit& unit) : language_(language), unit_(unit) {}

  std::string text(const std::string& name) {
    std::string procedures;
    std::string generics;
    for (const Entry& entry : unit_.entries) {
      std::vector<std::string> specifics;
      const bool has_reals =
          std::ranges::any_of(entry.parameters, [](const Entry::Parameter& one) { return one.array.is_real(); });
      for (const DataType type : {DataType::float32, DataType::float64}) {
        if (!has_reals && !specifics.empty()) continue;
        specifics.push_back(spell("@_", entry.name, "_", Fortran::kind_of(type)));
        procedures += public_procedure(in_precision(entry, type), specifics.back());
      }
      generics += spell("\n  !> ", entry.purpose, "\n  public :: @_", entry.name, "\n  interface @_", entry.name,
                        "\n    module procedure ", listed(specifics), "\n  end interface @_", entry.name, "\n");
    }
    procedures += self_test() + loading();
    for (const Routine* const routine : unit_.routines) procedures += private_procedure(*routine);
    std::string tables;
    std::string values;
    for (const Tables::Table& table : unit_.tables->all()) {
      const std::string bounds = spell("(0:", table.size() - 1, ")");
      tables += shared(fortran_type(table.type), table.name,
                       unit_.file ? bounds : spell(bounds, " = [", add_parts(table, values), "]"));
    }
    if (unit_.file) tables += shared("logical", "is_loaded", " = .false.");
    std::string numbers;
    for (const std::string& declaration : language_.named_numbers()) numbers += spell("  ", declaration, "\n");
    const std::string declarations = spell(generics, "\n  public :: @_self_test, @_load\n\n", numbers);
    const std::string uses = spell("  use, intrinsic :: iso_fortran_env, only: sp => real32, dp => real64",
                                   kinds(without_comments(declarations + tables + procedures) + values), "\n");

    // Nothing within a module may have its name.
    const std::set<std::string> words = words_of(without_comments(uses + declarations + tables + procedures));
    const auto is_taken = [&](const std::string& word) {
      const auto starts_public = [&](const std::string& other) {
        return other.starts_with('_') && words.contains(word + other);
      };
      return words.contains(word) || std::ranges::any_of(words, starts_public);
    };
    const std::string own = is_taken(name) ? name + "_network" : name;
    if (own != name) warn("the module is called ", own, ", since its source has another use for the word ", name);
    std::string all;
    for (const std::string& line : unit_.preface) all += spell("! ", line, "\n");
    all += spell("module @\n", uses, "  implicit none\n  private\n", declarations, values, tables, "\ncontains\n",
                 procedures, "\nend module @\n");
    return wrapped(replaced(all, "@", own));
  }

 private:
  static std::string without_comments(const std::string& text) {
    std::istringstream lines(text);
    std::string code;
    for (std::string line; std::getline(lines, line);) code += line.substr(0, line.find_first_of("!\"")) + "\n";
    return code;
  }

  /// What else `code` takes from `iso_fortran_env`.
  static std::string kinds(const std::string& code) {
    std::string list;
    for (const char* const word : {"int8", "int32", "int64", "error_unit"}) {
      if (code.find(word) != std::string::npos) list += spell(", ", word);
    }
    return list;
  }

  /// A variable of the module that a device has too.
  static std::string shared(const std::string& type, const std::string& name, const std::string& rest) {
    return spell("  ", type, " :: ", name, rest, "\n  !$omp declare target(", name, ")\n  !$acc declare copyin(", name,
                 ")\n");
  }

  /// Declares the values as constants, each of which fits one statement, and lists their names. LFortran would lose
  /// values in DATA statements.
  std::string add_parts(const Tables::Table& table, std::string& text) {
    constexpr std::int64_t in_statement = 400;  // They then take at most 100 lines.
    std::vector<std::string> names;
    for (std::int64_t first = 0; first < table.size(); first += in_statement) {
      std::vector<std::string> values;
      for (std::int64_t i = first; i < std::min(table.size(), first + in_statement); ++i) {
        const std::string value = is_real(table.type) ? language_.real(table.real_at(i), table.type)
                                                      : language_.integer(table.integer_at(i), table.type);
        values.push_back(value.starts_with('(') ? value.substr(1, value.size() - 2) : value);
      }
      names.push_back(spell(table.name, "_", first));
      text += spell("  ", fortran_type(table.type), ", parameter :: ", names.back(), "(", std::ssize(values), ") = [",
                    listed(values), "]\n");
    }
    return listed(names);
  }

  [[nodiscard]] std::string loading() const {
    if (!unit_.file) return std::string(loading_nothing);
    std::string reading;
    std::string updates;
    for (const Tables::Table& table : unit_.tables->all()) {
      updates += spell("      !$omp target update to(", table.name, ")\n      !$acc update device(", table.name, ")\n");
      reading += replaced(replaced(replaced(reading_table, "$NAME", table.name), "$LAST", spell(table.size() - 1)),
                          "$BYTES", spell(size_of(table.type)));
    }
    std::string text = replaced(replaced(loading_file, "$READING", reading), "$UPDATES", updates);
    text = replaced(replaced(text, "$MARK", spell(Tables::file_mark.size())), "$CHECKSUM",
                    spell(checksum_of(unit_.tables->file())));
    return replaced(text, "$FILE", *unit_.file);
  }

  [[nodiscard]] std::string self_test() const {
    return spell(
        "\n  !> Whether the procedures give the stored results for the stored inputs, on this machine and with these "
        "flags.\n",
        "  pure recursive function @_self_test() result(passes)\n    logical :: passes\n    integer :: failures(1)\n",
        on_devices, "\n    failures = 1\n    ", unit_.file ? "if (is_loaded) " : "",
        language_.invocation(unit_.self_test->name, "failures"),
        "\n    passes = failures(1) == 0\n  end function @_self_test\n");
  }

  static std::string heading(const std::string& name, const std::vector<std::string>& parameters) {
    return spell("\n  pure recursive subroutine ", name, "(", listed(parameters), ")\n");
  }

  static std::string intent(const Variable& variable) {
    return variable.is_written ? ", intent(out) :: " : ", intent(in) :: ";
  }

  static std::string private_procedure(const Routine& routine) {
    constexpr std::size_t in_statement = 200;
    const auto declarator = [&](const Variable& one) {
      return !one.size ? one.name
                       : spell(one.name, "(", routine.lanes > 1 ? spell("0:", routine.lanes - 1, ", ") : "",
                               "0:", *one.size - 1, ")");
    };
    std::string body;
    for (const std::string& line : routine.lines) body += spell("    ", line, "\n");
    const std::set<std::string> words = words_of(without_comments(body));
    std::vector<std::string> names;
    std::string declarations;
    for (const Variable& one : routine.parameters) {
      names.push_back(one.name);
      declarations += spell("    ", fortran_type(one.type), intent(one), declarator(one), "\n");
      if (!words.contains(one.name))
        body.insert(0, one.is_written
                           ? spell("    ", one.name, " = 0\n")
                           : spell("    if (size(", one.name, ") < 0) return  ! The result does not depend on it.\n"));
    }
    std::map<DataType, std::vector<std::string>> locals;
    for (const Variable& one : routine.locals) locals[one.type].push_back(declarator(one));
    for (const auto& [type, list] : locals) {
      for (std::size_t first = 0; first < list.size(); first += in_statement)
        declarations +=
            spell("    ", fortran_type(type),
                  " :: ", listed(std::span(list).subspan(first, std::min(in_statement, list.size() - first))), "\n");
    }
    return spell(heading(routine.name, names), declarations, on_devices, "\n", body, "  end subroutine ", routine.name,
                 "\n");
  }

  /// From the caller's array to the routine's.
  [[nodiscard]] std::string inward(const Argument& array, const Variable& own, const std::string& value) const {
    if (array.is_logical) return language_.converted(spell("merge(1, 0, ", value, ")"), own.type);
    return (array.type == own.type ? value : language_.converted(value, own.type)) + (array.id_count > 0 ? " - 1" : "");
  }

  [[nodiscard]] std::string outward(const Argument& array, const Variable& own, const std::string& value) const {
    return array.is_logical ? value + " > 0" : array.type == own.type ? value : language_.converted(value, array.type);
  }

  /// Leaves no result, and returns.
  std::string giving_up(const Entry& entry, const std::string& condition) {
    std::string text = spell("    if (", condition, ") then\n");
    for (std::size_t i = 0; i < entry.parameters.size(); ++i) {
      const auto& [name, array] = entry.parameters[i];
      if (!entry.routine->parameters[i].is_written) continue;
      text += spell("      ", name, " = ",
                    array.is_real()    ? language_.real(std::numeric_limits<double>::quiet_NaN(), array.type)
                    : array.is_logical ? ".false."
                                       : "-1",
                    "\n");
    }
    return text + "      return\n    end if\n";
  }

  std::string public_procedure(const Entry& entry, const std::string& name) {
    const Routine& routine = *entry.routine;
    std::vector<std::string> names;
    std::vector<std::string> arguments;
    std::string declarations;
    std::string locals = entry.takes_block ? "    integer :: first, last, lane\n" : "";
    std::string checks = unit_.file ? giving_up(entry, ".not. is_loaded") : "";
    std::string before;
    std::string after;
    std::string misfits;
    for (std::size_t i = 0; i < entry.parameters.size(); ++i) {
      const auto& [given, array] = entry.parameters[i];
      const Variable& own = routine.parameters[i];
      const std::vector<std::string> axes = axes_of(array);
      names.push_back(given);
      declarations += spell("    ", array.is_logical ? "logical" : fortran_type(array.type), intent(own), given, "(",
                            entry.takes_block ? ":, " + colons(array) : listed(axes), ")\n");
      const bool has_copy = entry.takes_block || needs_conversion(entry.parameters[i], own, 1);
      const std::string copy = arguments.emplace_back(has_copy ? spell("own", i + 1) : given);
      if (!has_copy) continue;
      locals += spell("    ", fortran_type(own.type), " :: ", copy, "(",
                      entry.takes_block ? spell(routine.lanes, ", ") : "", listed(axes), ")\n");
      const std::string there = entry.takes_block ? spell(given, "(first:last, ", colons(array), ")") : given;
      const std::string here = entry.takes_block ? spell(copy, "(:last - first + 1, ", colons(array), ")") : copy;
      const std::string indent = entry.takes_block ? "      " : "    ";
      if (own.is_written) after += spell(indent, there, " = ", outward(array, own, here), "\n");
      if (!own.is_written) before += spell(indent, here, " = ", inward(array, own, there), "\n");
      if (!entry.takes_block) continue;
      if (!own.is_written) {
        before +=
            spell("      do lane = last - first + 2, ", routine.lanes, "\n        ", copy, "(lane, ", colons(array),
                  ") = ", inward(array, own, spell(given, "(last, ", colons(array), ")")), "\n      end do\n");
      }
      if (i > 0) misfits += spell(" .or. size(", given, ", 1) /= size(", names[0], ", 1)");
      for (std::size_t axis = 0; axis < axes.size(); ++axis)
        misfits += spell(" .or. size(", given, ", ", axis + 2, ") /= ", axes[axis]);
    }
    std::string body = spell(before, entry.takes_block ? "      " : "    ",
                             language_.invocation(routine.name, listed(arguments)), "\n", after);
    if (entry.takes_block) {
      checks += giving_up(entry, misfits.substr(std::string_view(" .or. ").size()));
      body = spell("    do first = 1, size(", names[0], ", 1), ", routine.lanes, "\n      last = min(first + ",
                   routine.lanes - 1, ", size(", names[0], ", 1))\n", body, "    end do\n");
    }
    return spell(heading(name, names), declarations, locals, on_devices, "\n", checks, body, "  end subroutine ", name,
                 "\n");
  }

  Fortran& language_;
  const Unit& unit_;
};

}  // namespace

std::vector<std::string> Fortran::texts_of(const Unit& unit, const std::string& name) {
  return {FortranModule(*this, unit).text(name)};
}

}  // namespace neurtran::codegen
