#include "io/keras/file.hpp"

#include <algorithm>
#include <charconv>
#include <functional>
#include <map>
#include <utility>

#include "base/attributes.hpp"
#include "io/files.hpp"
#include "io/hdf5/hdf5.hpp"
#include "io/zip.hpp"
#include "nn/build/architecture.hpp"

namespace neurtran::io::keras {
namespace {

namespace fs = std::filesystem;
using hdf5::Object;

constexpr const char* weights_entry = "model.weights.h5";

/// A list that was too long for one attribute is split into `name0`, `name1`, and so on.
std::vector<std::string> name_list(const Object& group, const std::string& name) {
  if (!group.has_attribute(name + "0")) return group.texts(name);
  std::vector<std::string> names;
  for (int part = 0; group.has_attribute(name + std::to_string(part)); ++part)
    std::ranges::move(group.texts(name + std::to_string(part)), std::back_inserter(names));
  return names;
}

std::string text_of(const Object& object, const std::string& name) {
  std::vector<std::string> texts = object.has_attribute(name) ? object.texts(name) : std::vector<std::string>();
  return texts.size() == 1 ? std::move(texts[0]) : "";
}

PathPart step_of(std::string_view name) {
  // Keras 2.12 and 2.13 reach a model's layers through this attribute.
  if (name == "_layer_checkpoint_dependencies") return {"layers"};
  const std::size_t mark = name.rfind('_');
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(name.data() + (mark + 1), name.data() + name.size(), number);
  const bool is_numbered = mark != std::string_view::npos && error == std::errc() && end == name.data() + name.size();
  return is_numbered ? PathPart{bare_word(name.substr(0, mark)), number} : PathPart{bare_word(name)};
}

/// Reads the weights of one HDF5 file. Since hard links may lead to an object any number of times, it counts what it
/// visits and reads.
class Reader {
 public:
  explicit Reader(const Object& root) : bytes_left_(static_cast<std::uint64_t>(root.file_size())) {
    if (root.has_child("model_weights")) {
      read_listed(root.child("model_weights"));
    } else if (root.has_attribute("layer_names") || root.has_attribute("layer_names0")) {
      read_listed(root);
    } else if (root.has_child("vars")) {
      read_tree(root, "", {});
      std::ranges::sort(weights_.groups, {}, &Group::path);
      for (Group& group : weights_.groups) name_owners(group);
    } else {
      bad_file("it holds no weights in a form that Keras writes");
    }
    if (weights_.backend.empty()) weights_.backend = text_of(root, "backend");
  }

  Weights take() { return std::move(weights_); }

 private:
  Object open(const Object& group, const std::string& name) {
    if (++visits_ > max_visits) unsupported("a file can have at most ", max_visits, " groups and datasets");
    return group.child(name);
  }

  Array read(const Object& group, const std::string& name) {
    const Object dataset = open(group, name);
    const auto read_once = [&] {
      Array array = dataset.read();
      if (dataset.stored_size() > bytes_left_) bad_file("the weights claim more bytes than the file has");
      bytes_left_ -= dataset.stored_size();
      return array;
    };
    return in_context(read_once, "dataset ", Quoted{name});
  }

  void read_listed(const Object& top) {
    weights_.is_listed = true;
    weights_.backend = text_of(top, "backend");
    for (const std::string& layer : name_list(top, "layer_names")) {
      const auto read_layer = [&] {
        const Object object = open(top, layer);
        Group group{.title = layer, .owners = {layer}, .names = name_list(object, "weight_names")};
        for (const std::string& name : group.names) group.arrays.push_back(read(object, name));
        if (!group.arrays.empty()) weights_.groups.push_back(std::move(group));
      };
      in_context(read_layer, "the weights of ", Quoted{layer});
    }
  }

  void read_variables(const Object& variables, const std::string& title, const Path& path) {
    if (variables.has_attribute("name")) layer_names_[path] = text_of(variables, "name");
    Group group{.title = title, .path = path};
    const std::size_t count = variables.child_names().size();
    while (group.arrays.size() < count) group.arrays.push_back(read(variables, std::to_string(group.arrays.size())));
    if (count > 0) weights_.groups.push_back(std::move(group));
  }

  void read_tree(const Object& object, const std::string& title, const Path& path) {
    if (path.size() > 2 * max_nesting + 2)
      unsupported("its groups are nested more than ", 2 * max_nesting + 2, " deep");
    for (const std::string& name : object.child_names()) {
      Path inner = path;
      // Keras on Windows joins the steps with backslashes, which HDF5 takes for letters.
      for (std::size_t start = 0; start < name.size();) {
        const std::size_t end = std::min(name.find('\\', start), name.size());
        inner.push_back(step_of(std::string_view(name).substr(start, end - start)));
        start = end + 1;
      }
      const auto is_training_state = [](const PathPart& step) {
        return is_one_of(step.word, {"optimizer", "metrics", "compilemetrics", "compileloss", "losstracker"});
      };
      if (std::ranges::any_of(inner, is_training_state)) continue;
      const Object child = open(object, name);
      if (name == "vars") {
        in_context([&] { read_variables(child, title, path); }, "the weights in ", Quoted{title});
      } else if (child.is_group()) {
        read_tree(child, title.empty() ? name : std::string(title).append("/").append(name), inner);
      }
    }
  }

  void name_owners(Group& group) const {
    Path path;
    for (const PathPart& step : group.path) {
      path.push_back(step);
      if (const auto found = layer_names_.find(path); found != layer_names_.end())
        group.owners.push_back(found->second);
    }
  }

  static constexpr std::size_t max_visits = 4 * max_layers;

  Weights weights_;
  std::map<Path, std::string> layer_names_;
  std::size_t visits_ = 0;
  std::uint64_t bytes_left_;
};

Json read_json(const fs::path& owner, const fs::path& name) {
  const auto read = [&] {
    InputFile file(file_beside(owner, name));
    if (file.size() > max_json_bytes)
      unsupported("it can have at most ", max_json_bytes, " bytes, but has ", file.size());
    return Json::parse(file.read(0, file.size()));
  };
  return in_context(read, Quoted{name.native()});
}

Json architecture_beside(const fs::path& path) {
  fs::path name = path.filename();
  while (is_one_of(name.extension().native(), {".h5", ".hdf5", ".weights"})) name = name.stem();
  name += ".json";
  if (std::error_code error; !fs::exists(path.parent_path() / name, error)) {
    bad_file("it holds only the weights of a Keras model; build or load the network and call load_weights, or put the ",
             "text of model.to_json() beside it as ", Quoted{name.native()});
  }
  return read_json(path, name);
}

}  // namespace

std::string bare_word(std::string_view name) {
  std::string word;
  for (const char letter : name) {
    if (letter != '_') word += letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  }
  return word;
}

Weights read_weights(const fs::path& path, Format format) {
  if (format == Format::keras_hdf5) {
    const hdf5::Session session;
    return Reader(Object::open_file(path)).take();
  }
  std::string image = format == Format::keras_archive ? Zip(path).read(weights_entry, max_elements) : "";
  const auto read = [&] {
    const hdf5::Session session;
    if (format == Format::keras_archive) return Reader(Object::open_image(image)).take();
    const fs::path file = file_beside(path / "config.json", weights_entry);
    const InputFile is_regular(file);
    return Reader(Object::open_file(file)).take();
  };
  return in_context(read, Quoted{weights_entry});
}

File read_file(const fs::path& path, Format format) {
  File file;
  if (format == Format::keras_hdf5) {
    const hdf5::Session session;
    const Object root = Object::open_file(path);
    const bool is_whole = root.has_attribute("model_config");
    file.architecture = is_whole ? Json::parse(text_of(root, "model_config")) : architecture_beside(path);
    file.version = text_of(root, "keras_version");
    // Keras 2 states its version in the JSON of `to_json`, and Keras 3 does not.
    if (file.version.empty()) file.version = file.architecture["keras_version"].text_or(is_whole ? "2" : "3");
  } else {
    const auto read = [&](const std::string& name) {
      if (format == Format::keras_folder) return read_json(path / "config.json", name);
      const std::string text = Zip(path).read(name, max_json_bytes);
      return in_context([&] { return Json::parse(text); }, Quoted{name});
    };
    file.architecture = read("config.json");
    file.version = read("metadata.json")["keras_version"].text();
  }
  file.weights = read_weights(path, format);
  if (file.weights.backend.empty()) file.weights.backend = file.architecture["backend"].text_or("");
  return file;
}

}  // namespace neurtran::io::keras
