// Reads Python's pickles as data. Nothing that a pickle names is ever called: this knows the few constructors of
// tensors and containers by their names, and refuses any other.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/torch/tensors.hpp"

namespace neurtran::io::torch {

inline constexpr std::int64_t max_pickle_bytes = 64 << 20;
inline constexpr std::int64_t max_pickle_steps = 2'000'000;

/// For those who walk through a pickle, whose objects may hold each other in a circle.
inline constexpr int max_pickle_depth = 100;

/// An object in a pickle.
struct Pickled {
  enum Kind : std::uint8_t {
    none,
    flag,
    integer,
    real,
    complex,  ///< Its `items` are its parts.
    text,
    list,
    tuple,
    dictionary,  ///< Its `items` are a key, its value, the next key, and so on.
    tensor,
    instance,  ///< Of the TorchScript class `words`. Its one item, if it has any, is its state.
    global,    ///< The name `words`.
    storage,
    opaque,  ///< Data that no network needs, such as a path or one of NumPy's numbers.
  };

  Kind kind = none;
  std::int64_t whole = 0;  ///< Of a flag or an integer. For a tensor, it is 1 if that requires a gradient.
  double number = 0;
  std::string_view words;
  std::vector<const Pickled*> items;
  const StoredTensor* stored = nullptr;  ///< Of a tensor or a storage.
};

/// One pickle. Its objects point into the bytes, which must outlive it.
class Pickle {
 public:
  /// It reads from the start of `bytes`, up to the end of the first pickle.
  explicit Pickle(std::string_view bytes);

  [[nodiscard]] const Pickled& root() const { return *stack_.back(); }
  [[nodiscard]] std::string_view rest() const { return rest_; }

  /// The storages that it refers to.
  [[nodiscard]] const std::deque<StoredTensor>& tensors() const { return tensors_; }

 private:
  /// Gives false at the end of the pickle.
  bool step();
  bool step_on_values(char code);

  std::string_view take(std::uint64_t count);
  std::uint64_t take_number(std::size_t bytes);
  std::string_view take_line();

  Pickled& push(Pickled::Kind kind);
  void push_integer(std::string_view bytes);
  void push_global(std::string_view module, std::string_view name);
  void push_storage(const Pickled& id);
  Pickled& top();
  Pickled& pop();
  std::vector<const Pickled*> pop(std::size_t count);
  std::vector<const Pickled*> pop_to_mark();

  void add_items(Pickled::Kind kind, const std::vector<const Pickled*>& items);
  void construct(const Pickled& constructor, const Pickled& arguments);
  void push_tensor(std::string_view constructor, const std::vector<const Pickled*>& arguments);
  void spend(std::size_t steps);

  std::string_view rest_;
  std::deque<Pickled> objects_;
  std::deque<StoredTensor> tensors_;
  std::deque<std::string> names_;
  std::vector<Pickled*> stack_;
  std::vector<std::size_t> marks_;
  std::map<std::uint64_t, Pickled*> memo_;
  std::int64_t steps_ = 0;
};

}  // namespace neurtran::io::torch
