// What each release of Keras has built in, which tells its layers from those that a model's author wrote.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "io/json.hpp"

namespace neurtran::io::keras {

/// Whether `word` is among the `words`. Case counts, as it does in Python.
bool is_listed_in(std::string_view words, std::string_view word, char separator = ' ');

/// The Keras that wrote a file.
class Release {
 public:
  /// A `version` of "2" or "3" stands for the latest. `backend` is empty if the file does not state it.
  Release(std::string_view version, std::string_view backend);

  [[nodiscard]] bool is_keras_3() const { return is_at_least(3, 0); }
  [[nodiscard]] bool is_at_least(int major, int minor, int patch = 0) const;
  [[nodiscard]] bool is_known_exactly() const { return is_known_exactly_; }

  /// Keras up to 2.3 as a package of its own, and not as a part of TensorFlow.
  [[nodiscard]] bool is_standalone() const { return is_standalone_; }

  /// Keras 3.0 to 3.3 give no mask to the result of a layer that takes a list.
  [[nodiscard]] bool passes_masks_of_lists() const { return !is_keras_3() || is_at_least(3, 4); }

  [[nodiscard]] const std::string& backend() const { return backend_; }
  [[nodiscard]] bool ran_on_theano() const { return backend_ == "theano"; }

  /// Whether this object is Keras's or TensorFlow's, as far as its `module`, its `registered_name` and the age of its
  /// name tell. `name` is that of its class or its function.
  [[nodiscard]] bool is_built_in(const Json& serialized, std::string_view name) const;

 private:
  std::int64_t number_ = 0;
  bool is_known_exactly_ = false;
  bool is_standalone_ = false;
  std::string backend_;
};

/// The first setting in `config` that is in use, and that no release gives to this kind of object; or else empty.
/// `kind` is as in a `Node`.
std::string unknown_setting(std::string_view kind, const Json& config);

}  // namespace neurtran::io::keras
