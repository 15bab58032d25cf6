#include "io/checkpoint/data_record.hpp"

#include <algorithm>

#include "base/attributes.hpp"
#include "io/checkpoint/arrays.hpp"
#include "io/files.hpp"

namespace neurtran::io {
namespace {

/// Each name is an attribute that is called by its place, since a user's text must not become a name in the file.
void add_names(Attributes& attributes, const std::string& stem, const std::vector<std::string>& names) {
  attributes[stem + "count"] = std::ssize(names);
  for (std::size_t i = 0; i < names.size(); ++i) attributes[stem + std::to_string(i)] = names[i];
}

std::int64_t integer_in(const Attributes& attributes, const std::string& name) {
  return checked_product(1, required(read_integer(attributes, name), name));
}

std::vector<std::string> take_names(Attributes& attributes, const std::string& stem) {
  std::vector<std::string> names;
  for (std::int64_t i = 0; i < integer_in(attributes, stem + "count"); ++i)
    names.push_back(take_text(attributes, stem + std::to_string(i)));
  return names;
}

std::vector<double> doubles_in(const hdf5::Object& group, const std::string& name) {
  const Array array = read_array(group, name);
  std::vector<double> numbers(static_cast<std::size_t>(array.view().size()));
  copy(array.view(), {numbers.data(), span_of(array.extents())});
  return numbers;
}

void write_provenance(const hdf5::Object& group, const Provenance& known) {
  Attributes attributes{{"variable_count", std::ssize(known.variables)}, {"range_count", std::ssize(known.least)}};
  add_names(attributes, "sample_dim_", known.sample_dims);
  group.write_attributes(attributes);
  if (!known.least.empty()) {
    write_array(group, "least", {known.least.data(), {std::ssize(known.least)}});
    write_array(group, "most", {known.most.data(), {std::ssize(known.most)}});
  }
  for (std::size_t i = 0; i < known.variables.size(); ++i) {
    const Provenance::Variable& variable = known.variables[i];
    attributes = {
        {"name", variable.name}, {"units", variable.units}, {"first", variable.first}, {"step", variable.step}};
    if (!variable.shape.empty()) attributes["shape"] = variable.shape;
    if (!variable.directions.empty()) attributes["directions"] = variable.directions;
    add_names(attributes, "dimension_", variable.dimensions);
    group.create_group(std::to_string(i)).write_attributes(attributes);
  }
}

Provenance read_provenance(const hdf5::Object& group) {
  Attributes attributes = group.attributes();
  Provenance known{};
  known.sample_dims = take_names(attributes, "sample_dim_");
  if (const std::int64_t count = integer_in(attributes, "range_count"); count > 0) {
    known.least = doubles_in(group, "least");
    known.most = doubles_in(group, "most");
    if (std::ssize(known.least) != count || std::ssize(known.most) != count)
      bad_file("it must have ", count, " ranges");
  }
  for (std::int64_t i = 0; i < integer_in(attributes, "variable_count"); ++i) {
    Attributes own = group.child(std::to_string(i)).attributes();
    const Provenance::Variable& variable = known.variables.emplace_back(Provenance::Variable{
        take_text(own, "name"), take_text(own, "units"), take_names(own, "dimension_"),
        read_integer_list(own, "shape").value_or(std::vector<std::int64_t>()), integer_in(own, "first"),
        integer_in(own, "step"), read_integer_list(own, "directions").value_or(std::vector<std::int64_t>())});
    if (variable.shape.size() != variable.dimensions.size() || variable.shape.size() > max_rank || variable.step < 1)
      bad_file("the shape of the variable ", Quoted{variable.name}, " does not fit its dimensions");
    std::int64_t reach = variable.step;
    for (const std::int64_t extent : variable.shape) reach = checked_product(reach, extent == -1 ? 1 : extent);
  }
  return known;
}

}  // namespace

void write_record(const hdf5::Object& group, const DataRecord& record) {
  std::vector<std::int64_t> layers;
  for (const auto& entry : record.moments) layers.push_back(static_cast<std::int64_t>(entry.first));
  group.write_attributes({{"has_arrays", std::int64_t{record.inputs.empty() ? 0 : 1}}});
  if (!layers.empty()) group.write_attributes({{"adapted_layers", layers}});
  for (const auto& [layer, moments] : record.moments)
    write_array(group, "moments_" + std::to_string(layer), {&moments.data()->count, {std::ssize(moments), 3}});
  for (const auto& [stem, side] : {std::pair("input_", &record.inputs), std::pair("output_", &record.outputs)}) {
    for (std::size_t i = 0; i < side->size(); ++i)
      write_provenance(group.create_group(stem + std::to_string(i)), (*side)[i]);
  }
}

DataRecord read_record(const hdf5::Object& group, const Architecture& architecture) {
  const Attributes attributes = group.attributes();
  DataRecord record;
  for (const std::int64_t layer :
       read_integer_list(attributes, "adapted_layers").value_or(std::vector<std::int64_t>())) {
    const std::vector<double> numbers = doubles_in(group, "moments_" + std::to_string(layer));
    for (std::size_t i = 0; i + 2 < numbers.size(); i += 3)
      record.moments[static_cast<std::size_t>(layer)].push_back({numbers[i], numbers[i + 1], numbers[i + 2]});
  }
  if (integer_in(attributes, "has_arrays") == 0) return record;
  while (record.inputs.size() < architecture.input_names.size())
    record.inputs.push_back(read_provenance(group.child("input_" + std::to_string(record.inputs.size()))));
  while (record.outputs.size() < architecture.output_names.size())
    record.outputs.push_back(read_provenance(group.child("output_" + std::to_string(record.outputs.size()))));
  return record;
}

}  // namespace neurtran::io
