#include "cli/fortran.hpp"

#include <algorithm>
#include <locale>
#include <set>
#include <string_view>

#include "cli/command.hpp"

namespace neurtran::cli {
namespace {

/// A Fortran name like `text`, which is not yet `taken`.
std::string identifier(const std::string& text, std::set<std::string>& taken) {
  constexpr std::size_t longest = 40;
  std::string stem;
  const std::locale& ascii = std::locale::classic();
  for (const char letter : text.substr(0, longest))
    stem += std::isalnum(letter, ascii) ? std::tolower(letter, ascii) : '_';
  if (stem.empty() || !std::isalpha(stem[0], ascii)) stem.insert(0, 1, 'x');
  std::string name = stem;
  for (int number = 2; !taken.insert(name).second; ++number) name = text_of(stem, '_', number);
  return name;
}

std::string type_of(const Outline::Array& array) {
  if (array.is_logical) return "logical";
  if (array.type == DataType::int32 || array.type == DataType::int64)
    return text_of("integer(", name_of(array.type), ")");
  return array.type == DataType::float64 ? "real(real64)" : "real(real32)";
}

std::string declaration_of(const Outline::Array& array, const std::string& name, bool is_input) {
  std::string extents;
  bool is_free = false;
  for (std::size_t axis = array.shape ? array.shape->size() : 0; array.shape && axis-- > 0;) {
    const std::int64_t extent = (*array.shape)[axis];
    const bool has_no_name = extent < 0 && axis != array.sample_axis;
    is_free = is_free || has_no_name;
    extents += text_of(extents.empty() ? "(" : ", ", has_no_name  ? text_of(name, "_n", array.shape->size() - axis)
                                                     : extent < 0 ? array.counts
                                                                  : text_of(extent));
  }
  return text_of(type_of(array), " :: ", name, extents, extents.empty() ? "" : ")",
                 !array.shape ? (is_input ? "  ! with the shape and the type that the model expects"
                                          : "  ! output_shape gives its extents")
                 : is_free    ? "  ! with free extents"
                              : "");
}

/// An array's key in a list: its name, if that can stand in a Fortran literal as it is, and otherwise its place.
std::string key_of(const std::string& name, std::ptrdiff_t index) {
  constexpr std::size_t longest = 60;
  const auto is_plain = [](char letter) {
    return std::isalnum(letter, std::locale::classic()) || std::string_view("_.:/-").find(letter) != std::string::npos;
  };
  return !name.empty() && name.size() <= longest && std::ranges::all_of(name, is_plain) ? text_of('"', name, '"')
                                                                                        : text_of(index + 1);
}

}  // namespace

FortranUse fortran_use(const Outline& outline) {
  const auto is_plain = [](const std::vector<Outline::Array>& arrays) {
    return arrays.size() == 1 && type_of(arrays[0]).starts_with("real");
  };
  std::set<std::string> taken{"net",    "network", "samples", "nodes",  "edges",   "real32",
                              "real64", "int32",   "int64",   "inputs", "outputs", "neurtran_copies"};
  FortranUse use;
  std::vector<std::string> names;
  std::string puts;
  std::string gets;
  for (const auto* side : {&outline.inputs, &outline.outputs}) {
    for (const Outline::Array& array : *side) {
      const std::string& name = names.emplace_back(identifier(array.name, taken));
      use.declarations.push_back(declaration_of(array, name, side == &outline.inputs));
      const std::string arguments = text_of('(', key_of(array.name, &array - side->data()), ", ", name, ')');
      puts += text_of("\n  call ", side == &outline.inputs ? "inputs" : "outputs", "%put", arguments);
      if (side == &outline.outputs) gets += text_of("\n  call outputs%get", arguments);
    }
  }
  use.call =
      is_plain(outline.inputs) && is_plain(outline.outputs)
          ? text_of("call net%predict(", names[0], ", ", names[1], ')')
          : text_of("type(neurtran_copies) :: inputs, outputs", puts, "\n  call net%predict(inputs, outputs)", gets);
  return use;
}

}  // namespace neurtran::cli
