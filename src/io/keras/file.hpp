// What the containers of Keras hold, whichever of them it is.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "base/array.hpp"
#include "io/formats.hpp"
#include "io/json.hpp"

namespace neurtran::io::keras {

/// Of models and wrappers within each other.
inline constexpr std::size_t max_nesting = 32;

/// A step of a path in a `.weights.h5`: the third Conv2D of a model is `conv2d_2`, and {"conv2d", 2} here.
struct PathPart {
  std::string word;  ///< As `bare_word` gives it.
  std::int64_t number = 0;

  friend auto operator<=>(const PathPart&, const PathPart&) = default;
};

using Path = std::vector<PathPart>;

/// In lower case and without underscores, so that a class and its group agree.
std::string bare_word(std::string_view name);

/// Arrays that a file keeps together, in Keras's order.
struct Group {
  std::string title;                ///< For messages.
  Path path;                        ///< Empty in a listed file.
  std::vector<std::string> owners;  ///< The names of the layers around it, from the outside, if the file has them.
  std::vector<Array> arrays;
  std::vector<std::string> names;  ///< Of the arrays, in a listed file.
};

struct Weights {
  /// The older form, with `layer_names`. It has a group for each layer of the outermost model, in their order.
  bool is_listed = false;
  std::vector<Group> groups;  ///< None is empty.
  std::string backend;        ///< Only a listed file states it.
};

struct File {
  Json architecture;
  std::string version;  ///< Of Keras.
  Weights weights;
};

/// A file of weights alone takes its architecture from the `.json` beside it.
File read_file(const std::filesystem::path& path, Format format);

Weights read_weights(const std::filesystem::path& path, Format format);

}  // namespace neurtran::io::keras
