#include "fuzz/netcdf_text.hpp"

#include <netcdf.h>

#include <cstdlib>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

namespace neurtran::fuzz {
namespace {

std::vector<double> numbers_in(std::istream& words) {
  std::vector<double> numbers;
  for (std::string word; words >> word;) numbers.push_back(std::strtod(word.c_str(), nullptr));
  return numbers;
}

struct Variable {
  int id = NC_GLOBAL;
  std::vector<double> values;
};

Variable define_variable(int file, const std::string& name, nc_type type, std::istream& words) {
  constexpr std::size_t most_elements = 1 << 12;
  std::vector<int> dimensions;
  std::size_t size = 1;
  for (std::string word; words >> word && word != "=";) {
    int dimension = 0;
    std::size_t length = 0;
    if (nc_inq_dimid(file, word.c_str(), &dimension) != NC_NOERR) continue;
    nc_inq_dimlen(file, dimension, &length);
    if (size * length > most_elements) continue;
    size *= length;
    dimensions.push_back(dimension);
  }
  Variable variable;
  if (nc_def_var(file, name.c_str(), type, static_cast<int>(dimensions.size()), dimensions.data(), &variable.id) !=
      NC_NOERR)
    return {};
  const std::vector<double> given = numbers_in(words);
  for (std::size_t i = 0; i < size && !given.empty(); ++i) variable.values.push_back(given[i % given.size()]);
  return variable;
}

void put_attribute(int file, int variable, const std::string& name, nc_type type, std::istream& words) {
  if (type == NC_CHAR) {
    std::string text;
    std::getline(words >> std::ws, text);
    nc_put_att_text(file, variable, name.c_str(), text.size(), text.c_str());
  } else {
    const std::vector<double> numbers = numbers_in(words);
    nc_put_att_double(file, variable, name.c_str(), type, numbers.size(), numbers.data());
  }
}

}  // namespace

void write_netcdf(const std::filesystem::path& path, std::string_view text) {
  int file = 0;
  std::filesystem::remove(path);
  if (nc_create(path.c_str(), text.starts_with("format 4") ? NC_NETCDF4 : NC_64BIT_DATA, &file) != NC_NOERR) return;
  std::vector<Variable> variables(1);
  std::istringstream lines{std::string(text)};
  for (std::string line; std::getline(lines, line);) {
    std::istringstream words(line);
    std::string kind;
    std::string name;
    int number = 0;
    words >> kind >> name >> number;
    if (int id = 0; kind == "dimension" && number >= 0 && number < 100)
      nc_def_dim(file, name.c_str(), static_cast<std::size_t>(number), &id);
    if (number < NC_BYTE || number > NC_UINT64) continue;
    if (kind == "variable") variables.push_back(define_variable(file, name, number, words));
    if (kind == "attribute") put_attribute(file, variables.back().id, name, number, words);
  }
  nc_enddef(file);
  for (const auto& [id, values] : variables) {
    if (!values.empty()) nc_put_var_double(file, id, values.data());
  }
  nc_close(file);
}

}  // namespace neurtran::fuzz
