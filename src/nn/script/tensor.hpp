// PyTorch's tensors can be changed, also through their views, while the values of a graph cannot. So a tensor holds
// the value that it has now, and a view knows how to read its base and how to give that a new value.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "graph/builder.hpp"
#include "nn/build/evaluator.hpp"
#include "nn/script/scalar_type.hpp"

namespace neurtran::script {

/// The elements of a tensor at one time.
struct Data {
  Value real;
  Value imag;  ///< It is empty if the tensor is not complex, or if this part is zero.
  Type type = Type::float32;

  [[nodiscard]] const Shape& shape() const { return real.shape(); }
  [[nodiscard]] std::size_t rank() const { return real.rank(); }

  /// Applies a linear function to both parts.
  template <class Function>
  [[nodiscard]] Data map(const Function& function) const {
    return {function(real), imag ? function(imag) : Value(), type};
  }

  /// `imag`, or zeros.
  [[nodiscard]] Value imaginary() const;

  friend bool operator==(const Data&, const Data&) = default;
};

struct ViewRule {
  std::function<Data(const Data& base)> read;
  std::function<Data(const Data& base, const Data& view)> write;  ///< It is empty if the view repeats elements.
};

class Tensor {
 public:
  explicit Tensor(Data data) : data_(data) {}
  Tensor(Tensor& base, ViewRule rule);

  const Data& read();
  [[nodiscard]] const Shape& shape() const { return data_.shape(); }
  [[nodiscard]] Type type() const { return data_.type; }

  /// `data` must have the tensor's shape and type.
  void write(const Data& data);

  /// Gives it other nodes for the same elements. Its base and its views do not see that.
  void replace(const Data& data) { data_ = data; }

  /// The tensor that owns its elements.
  Tensor& root() { return *root_; }

  /// Says that PyTorch may or may not share the elements of these two. After a write to one, the other is unreadable.
  void may_share_with(Tensor& other);

  /// PyTorch's strides, if they are known. They decide whether a reshape is a view or a copy.
  std::optional<Sizes> strides;

  /// If it is a selection, the mask of the rows that count. selections.cpp explains that.
  Value selected_by;

  /// It stands for a Python number that depends on the data, such as the result of `item()`.
  bool is_number = false;

 private:
  Data data_;
  Tensor* base_ = nullptr;
  Tensor* root_ = this;
  ViewRule rule_;
  std::size_t depth_ = 0;
  std::uint64_t version_ = 0;  ///< A root counts its writes, and a view notes the count for which `data_` holds.
  std::vector<Tensor*> twins_;
  bool is_spoilt_ = false;  ///< One of its twins has been changed.
};

/// `ops::slice`, which also looks through broadcasts, so that a part of an array of zeros is known to be zeros.
Value part_of(Value x, std::size_t axis, Size begin, Size end);

/// `x`, with `part` in place of its entries from `begin` on. Many such writes come to one concatenation.
Value with_part(Value x, std::size_t axis, Size begin, Value part);

}  // namespace neurtran::script
