#include "cli/examples.hpp"

#include <algorithm>

namespace neurtran::cli {
namespace {

std::optional<FileOperand> place_of_option(const Arguments& arguments, const std::string& option) {
  return arguments.has(option) ? std::optional(place_in(arguments.text(option), arguments)) : std::nullopt;
}

/// A place without a part keeps that of the training.
void move_to(FileOperand& place, const FileOperand& other) {
  place = {place.index, other.path, other.part.empty() ? place.part : other.part, other.table};
}

/// The weights or the mask of the validation: those that an option names, or those in the files that it has.
void follow(std::optional<FileOperand>& place, const std::optional<FileOperand>& named, const ExampleFiles& before,
            const ExampleFiles& after) {
  if (named) return move_to(place ? *place : place.emplace(), *named);
  for (const auto list : {&ExampleFiles::inputs, &ExampleFiles::targets}) {
    for (std::size_t i = 0; place && i < (before.*list).size(); ++i) {
      if ((before.*list)[i].path != place->path) continue;
      place->path = (after.*list)[i].path;
      return;
    }
  }
}

}  // namespace

bool is_for_classes(const std::string& loss) {
  std::istringstream words(loss);
  for (std::string word; words >> word;) {
    if (word.ends_with("entropy") || word == "nll") return true;
  }
  return false;
}

std::vector<Option> with_example_options(std::vector<Option> options) {
  options.insert(options.end(), {{"sample-weights", "FILE[:PART]", "a factor for the loss of each sample"},
                                 {"mask", "FILE[:PART]", "a factor for that of each element; 0 leaves it out"},
                                 {"origin", "N", "what class labels count from; by default 0"}});
  return with_reading_options(std::move(options));
}

ExampleFiles ExampleFiles::of_operands(const Arguments& arguments, const Outline& outline) {
  auto [inputs, targets] = inputs_and_outputs(arguments, outline, true);
  return {std::move(inputs), std::move(targets), place_of_option(arguments, "sample-weights"),
          place_of_option(arguments, "mask")};
}

std::optional<ExampleFiles> ExampleFiles::for_validation(const Arguments& arguments) const {
  std::vector<FileOperand> given;
  for (const auto& [option, text] : arguments.repeated) {
    if (option == "validation") given.push_back(place_in(text, arguments));
  }
  if (given.empty()) {
    for (const char* const option : {"validation-weights", "validation-mask"}) {
      if (arguments.has(option)) throw UsageError(text_of("--", option, " needs --validation"));
    }
    return std::nullopt;
  }
  ExampleFiles other = *this;
  const auto is_beside_input = [&](const FileOperand& place) { return place.path == inputs[0].path; };
  const bool serves_all = given.size() == 1 && given[0].part.empty() && std::ranges::all_of(targets, is_beside_input);
  if (!serves_all && given.size() != inputs.size() + targets.size()) {
    throw UsageError(text_of("give --validation ", inputs.size() + targets.size(),
                             " times, for each input and target in the model's order; or once and without a variable, "
                             "if the inputs and the targets lie in the same files"));
  }
  for (std::size_t next = 0; std::vector<FileOperand>* const list : {&other.inputs, &other.targets}) {
    for (FileOperand& place : *list) {
      if (!serves_all || is_beside_input(place)) move_to(place, given[serves_all ? 0 : next++]);
    }
  }
  follow(other.weights, place_of_option(arguments, "validation-weights"), *this, other);
  follow(other.mask, place_of_option(arguments, "validation-mask"), *this, other);
  return other;
}

std::vector<std::filesystem::path> ExampleFiles::files() const {
  std::vector<std::filesystem::path> all;
  const auto add = [&](const FileOperand& place) { std::ranges::copy(place.files(), std::back_inserter(all)); };
  for (const std::vector<FileOperand>* const list : {&inputs, &targets}) std::ranges::for_each(*list, add);
  if (weights) add(*weights);
  if (mask) add(*mask);
  return all;
}

Data Loader::load(const ExampleFiles& places, Network* to_train) {
  Data data;
  for (const FileOperand& input : places.inputs) {
    const Outline::Array& wanted = outline_.inputs[input.index];
    data.x.push_back(samples(input, wanted, false));
    if (to_train != nullptr) to_train->set_input_columns(input.index, names_after(input, wanted));
  }
  for (const FileOperand& target : places.targets) {
    const Outline::Array& wanted = outline_.outputs[target.index];
    data.y.push_back(samples(target, wanted, true));
    if (to_train != nullptr) to_train->set_output_columns(target.index, names_after(target, wanted));
  }
  if (places.weights) data.weights.push_back(factors(*places.weights, true));
  if (places.mask) data.mask.push_back(factors(*places.mask, false));
  return data;
}

Samples Loader::samples(const FileOperand& place, const Outline::Array& wanted, bool is_target) {
  if (std::ranges::count(outline_.inputs, "nodes", &Outline::Array::counts) == 0) {
    if (const std::optional<Dataset> dataset = dataset_at(place, wanted, arguments_, !is_target)) return *dataset;
  }
  const bool has_labels = is_target && holds_labels(place, wanted);
  OwnedArray& array = arrays_.emplace_back(has_labels ? read_array(place.path, place.part, DataType::int64, place.table)
                                                      : read_for(place, wanted));
  if (has_labels && place.format() == ArrayFormat::table) array.shape.pop_back();
  ConstView view = array.view();
  view.set_name(wanted.name);
  if (has_labels) view.set_origin(arguments_.integer("origin", 0).value_or(0));
  return view;
}

Samples Loader::factors(const FileOperand& place, bool is_per_sample) {
  if (const std::optional<Dataset> dataset = dataset_at(place, {}, arguments_, false)) return *dataset;
  OwnedArray& array = arrays_.emplace_back(read_array(place.path, place.part, DataType::float64, place.table));
  if (is_per_sample && place.format() == ArrayFormat::table && array.shape[1] == 1) array.shape.pop_back();
  return ConstView(array.view());
}

// This follows `samples`, which has just read the array. Data without names leave those that the network knows.
std::vector<std::string> Loader::names_after(const FileOperand& place, const Outline::Array& wanted) const {
  if (place.format() == ArrayFormat::hdf5)
    return wanted.columns.size() > 1 || variable_names(place).size() != 1 ? wanted.columns : variable_names(place);
  const std::vector<std::string>& names = arrays_.back().columns;
  return names.empty() || std::ranges::count(names, "") > 0 ? wanted.columns : names;
}

// Labels lack the axis of the classes.
bool Loader::holds_labels(const FileOperand& place, const Outline::Array& output) const {
  if (!is_for_classes(outline_.loss) || !output.shape || output.shape->size() < 2) return false;
  const std::vector<std::int64_t> shape = read_array(place.path, place.part, DataType::float32, place.table).shape;
  return place.format() == ArrayFormat::table ? shape[1] == 1 && output.shape->size() == 2 && output.shape->back() > 1
                                              : shape.size() + 1 == output.shape->size() && output.shape->back() != 1;
}

}  // namespace neurtran::cli
