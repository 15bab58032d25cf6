#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/array.hpp"
#include "codegen/language.hpp"

namespace neurtran::codegen {

/// A variable of a routine, or values that are known now.
struct Storage {
  DataType type;
  std::string name;  ///< Empty for known values, until they have a place in a table.
  std::optional<Array> values = std::nullopt;
  std::int64_t start = 0;  ///< In that table.
  bool has_zeros = false;  ///< About half its elements are zero, as after a ReLU.
};

/// A strided array. A local variable serves another once no tensor holds it.
struct Tensor {
  [[nodiscard]] DataType type() const { return storage->type; }
  [[nodiscard]] std::int64_t size() const { return checked_product(span_of(shape)); }
  [[nodiscard]] bool is_known() const { return storage->values && offset.is_number(); }
  [[nodiscard]] bool is_dense() const;

  /// The elements of one that `is_known`.
  [[nodiscard]] ConstView view() const;

  /// The part at `index` along `axis`, which it lacks.
  [[nodiscard]] Tensor at(const Index& index, std::size_t axis = 0) const;
  [[nodiscard]] Tensor at(std::span<const Index> indices) const;
  [[nodiscard]] Tensor slice(std::size_t axis, const Index& first, std::int64_t count) const;
  [[nodiscard]] Tensor moved(std::size_t from, std::size_t to) const;
  [[nodiscard]] Tensor repeated(std::size_t axis, std::int64_t count) const;

  /// Nothing if its strides do not allow that shape.
  [[nodiscard]] std::optional<Tensor> viewed_as(const Extents& extents) const;

  static Tensor dense(std::shared_ptr<Storage> storage, const Extents& shape);
  static Tensor known(const ConstView& values);

  std::shared_ptr<Storage> storage;
  Index offset;
  Extents shape;
  Extents strides;
};

using Tensors = std::vector<Tensor>;

/// Writes a routine. With lanes, it puts each run of plain statements into a loop over them. So a value from `let`
/// lasts only until a loop or a branch begins or ends, and what must last longer belongs in an `array`.
class Writer {
 public:
  using Body = std::function<void()>;

  Writer(Language& in, Tables& tables, std::string name, std::int64_t lanes);

  Tensor parameter(const std::string& name, DataType type, const Extents& shape, bool is_written);
  Tensor array(DataType type, const Extents& shape);

  /// The expression for a tensor with one element.
  std::string read(const Tensor& scalar);
  void write(const Tensor& scalar, const std::string& value);

  /// The argument that passes a dense tensor to a routine with as many lanes.
  std::string address(const Tensor& tensor);

  std::string number(double value, DataType type);
  std::string let(DataType type, const std::string& value);

  /// For an integer that may differ between the lanes.
  Index index(const std::string& value);

  /// For an int32 that does not.
  Index shared_index(const std::string& value);

  /// The count and the condition must be the same in all lanes, unless they stand within `apart`.
  void loop(const Index& count, const std::function<void(const Index&)>& body);
  void when(const std::string& condition, const Body& body);
  void exit_if(const std::string& condition);

  /// Takes the lanes one after another.
  void apart(const Body& body);

  /// Loops over tensors of one shape, and gives the elements of each.
  void for_each(const Tensors& tensors, const std::function<void(const Tensors&)>& body);
  void copy(const Tensor& from, const Tensor& to);
  void fill(const Tensor& to, const std::string& value);

  /// The same elements in that shape. It copies them if it must.
  Tensor reshaped(const Tensor& tensor, const Extents& shape);

  /// Starts a part of the routine, in which no earlier value from `let` is needed.
  void heading(const std::string& text);
  void invoke(const Routine& routine, const Tensors& arguments);

  [[nodiscard]] bool has_lanes() const { return routine_.lanes > 1; }
  Routine finish();

  Language& language;

 private:
  struct Local {
    Variable variable;
    std::weak_ptr<Storage> holder;
  };

  std::string name_of(Storage& storage);
  std::string scalar(const std::string& prefix, DataType type);
  void add(const std::string& line);
  void open(const std::string& line);
  void close(const std::string& line);
  void enter_lanes();
  void leave_lanes();

  Tables& tables_;
  Routine routine_;
  std::deque<Local> arrays_;
  std::map<std::string, DataType> scalars_;
  std::map<std::string, int> used_;  ///< By their prefix, the scalars of this part.
  int depth_ = 0;
  int loops_ = 0;
  bool is_in_lanes_ = false;
  bool is_apart_ = false;
};

/// The bytes of its local arrays.
std::int64_t stack_bytes(const Routine& routine);

}  // namespace neurtran::codegen
