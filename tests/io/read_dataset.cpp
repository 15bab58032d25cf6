// Prints what a `Source` gives, for test_datasets.py: a line with its form, and then its bytes.
// Usage: read_dataset PATH VARIABLE [first|count|fill|step|pause|skip_missing NUMBER | sample_dims NAMES | more
// PATH]...
#include <iostream>
#include <map>
#include <string>

#include "base/data_type.hpp"
#include "io/data/dataset.hpp"

using namespace neurtran;

int main(int count, char** words) try {
  std::map<std::string, double> options;
  Dataset dataset{.path = words[1], .variable = words[2]};
  for (int i = 3; i + 1 < count; i += 2) {
    if (const std::string name = words[i]; name == "sample_dims") {
      dataset.sample_dims = words[i + 1];
    } else if (name == "more") {
      dataset.more_paths.emplace_back(words[i + 1]);
    } else {
      options[name] = std::stod(words[i + 1]);
    }
  }
  dataset.first = static_cast<std::int64_t>(options["first"]);
  dataset.skip_missing = options["skip_missing"] != 0;
  if (options.contains("count")) dataset.count = static_cast<std::int64_t>(options["count"]);
  if (options.contains("fill")) dataset.fill = options["fill"];

  const auto source = io::open_dataset(dataset);
  const Source::Form& form = source->form();
  std::cout << name_of(form.type) << ' ' << form.has_gaps << ' ' << form.chunk;
  for (const std::int64_t extent : form.extents) std::cout << ' ' << extent;
  std::cout << '\n' << std::flush;
  if (options.contains("pause")) std::cin.get();

  const auto step = options.contains("step") ? static_cast<std::int64_t>(options["step"]) : form.extents[0];
  for (std::int64_t at = 0; at < form.extents[0]; at += step) {
    Extents extents = form.extents;
    extents[0] = std::min(step, extents[0] - at);
    Array part(form.type, span_of(extents));
    source->read({at, at + extents[0]}, part.view());
    std::cout.write(static_cast<const char*>(part.data()), part.view().size() * size_of(form.type));
  }
  return 0;
} catch (const Error& error) {
  std::cerr << error.what();
  return static_cast<int>(error.status());
}
