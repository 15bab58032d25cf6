#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "nn/build/layer_context.hpp"
#include "nn/script/object.hpp"
#include "nn/script/program_facts.hpp"
#include "nn/script/tensor.hpp"

namespace neurtran::script {

/// The terms that one pass through a program may evaluate, with each step of its loops.
inline constexpr std::int64_t max_work = 4'000'000;

/// What a program's `main` says of its file, through `neurtran.configure`.
struct Conventions {
  Type file_type = Type::float32;     ///< That of its parameters.
  Type default_type = Type::float32;  ///< Of a new tensor that names none.

  /// The program is known to be in evaluation mode when it predicts, so a dropout that is still on is meant to be.
  bool states_mode = false;

  /// The release of PyTorch whose meanings hold, as 212 for 2.12. Integers were divided without a remainder before 1.6,
  /// and the gradients at ties changed in 2.14.
  std::int64_t release = 0;

  // The operands are the arrays, the inputs, and then perhaps an input for each draw of random numbers.
  std::size_t first_input = 0;
  std::optional<std::size_t> first_draw;
};

/// This is thrown if a program needs a value that its pass has put off, as selections.cpp explains.
struct NeedsPlaces : std::exception {};

/// Owns the objects of one pass through a program, and adds its tensors to a graph. In a *survey* there is no graph,
/// and all tensors are unknown.
class Tracer {
 public:
  Tracer(LayerContext* context, Purpose purpose) : context_(context), purpose_(purpose) {}

  [[nodiscard]] bool is_survey() const { return context_ == nullptr; }
  [[nodiscard]] LayerContext& context() const { return *context_; }
  [[nodiscard]] bool is_training() const { return purpose_ == Purpose::training; }

  /// The program runs in its training mode then too, but keeps its statistics.
  [[nodiscard]] bool is_sampling() const { return purpose_ == Purpose::sampling; }

  /// Counts work towards `max_work`.
  void spend(std::size_t steps);
  [[nodiscard]] bool is_exhausted() const { return work_ > max_work; }

  Object list(Objects items, bool is_tuple = false);
  Object list_of(const Sizes& sizes);
  Dictionary& dictionary() { return dictionaries_.emplace_back(); }
  std::string_view text(std::string words);

  /// A new tensor, which is contiguous until its strides are set.
  Tensor* tensor(const Data& data);
  Tensor* view(Tensor& base, ViewRule rule, std::optional<Sizes> strides);

  /// A view through which no gradient passes.
  Tensor* detached(Tensor& base);

  /// A Python number that depends on the data.
  Tensor* number_from(const Data& data);

  /// The layer's operand in `slot`. It `persists` if it is no input.
  Object operand(std::size_t slot, std::optional<Type> type, bool persists);

  /// The elements of a tensor. A number becomes a scalar of the usual type for its kind.
  Data data_of(const Object& object);

  /// The same, in the given type. A number is rounded only once.
  Data data_of(const Object& object, Type type);

  /// Changes a tensor in place. `data` is broadcast and converted.
  void write(Tensor& tensor, const Data& data);

  /// Notes that an operator reads a tensor. The graph does not show that for the model's integers, which it folds.
  void note_reading(Tensor& tensor, std::string_view reader);

  /// While an operator works on selections, this puts ones into the rows of its result that do not count. The usual
  /// functions and their derivatives are finite there.
  Data with_idle_rows(const Data& x);

  [[nodiscard]] DataType graph_type(Type type) const;
  [[nodiscard]] Data converted(const Data& x, Type type) const;

  /// The type of a result of these operands, by PyTorch's rules.
  [[nodiscard]] Type promoted(const Objects& operands) const;

  /// A number, or the one element of a tensor, which must then be known before the graph runs.
  [[nodiscard]] Number number_of(const Object& object) const;
  [[nodiscard]] Sizes sizes_of(const Object& list) const;
  [[nodiscard]] Sizes sizes_of(const Shape& shape) const;
  [[nodiscard]] Shape shape_of(const Object& list) const;
  [[nodiscard]] Type type_of(const Object& dtype) const;

  /// The place of an axis, which may count from the end. As in PyTorch, a scalar has the axis 0.
  [[nodiscard]] std::size_t axis_of(const Object& dim, std::size_t rank) const;

  [[nodiscard]] Sizes contiguous_strides(const Shape& shape) const;

  /// It is empty if PyTorch's strides are not known.
  [[nodiscard]] std::optional<bool> is_contiguous(const Tensor& tensor) const;

  /// Whether it is a parameter, a buffer or a constant.
  [[nodiscard]] bool persists(Tensor& tensor) const { return persistent_.contains(&tensor.root()); }

  /// Whether the tensor holds a running statistic that training is to update.
  [[nodiscard]] bool follows_data(Tensor& tensor) const;

  /// Hands the changed statistics to training, and refuses any other change that a later call would see.
  void finish(const Values& results);

  Conventions conventions;
  ProgramFacts facts;
  Object constants;           ///< TorchScript's `CONSTANTS`.
  bool has_gradients = true;  ///< It is false within `torch.no_grad()`.

  /// Within a branch on the data, the scalar that is 1 if it is taken.
  Value guard;

  bool makes_selections = false;
  bool has_selections = false;
  Value selected_by;  ///< While an operator works on selections, their mask, which its results get too.

  /// The branches and loops around the current statement that may not run, for all that is known.
  int doubts = 0;

 private:
  struct Persistent {
    std::size_t slot;
    Tensor* tensor;
    Data first;
    bool was_read = false;
  };

  /// For a change that PyTorch does not record: the values of `now`, whose gradient goes to what was there `before`.
  [[nodiscard]] Data unrecorded(const Data& now, const Data& before) const;

  LayerContext* context_;
  Purpose purpose_;
  std::int64_t work_ = 0;
  std::deque<List> lists_;
  std::deque<Dictionary> dictionaries_;
  std::deque<std::string> texts_;
  std::deque<Tensor> tensors_;
  std::map<std::size_t, Tensor*> operands_;
  std::map<const Tensor*, Persistent> persistent_;

  /// The latest axis with each multiple of the samples. A number does not say how the samples lie within an axis, so a
  /// new tensor of that length has them as this one does.
  std::map<std::int64_t, Extent> row_extents_;
};

/// Each pair of reals along the last axis as one complex number, and the reverse.
Data as_complex(const Data& pairs);
Data as_pairs(const Data& x);

Data without_gradient(const Data& x);

/// `a` where `condition` is not 0, and else `b`, which has the same type.
Data chosen(Value condition, const Data& a, const Data& b);

}  // namespace neurtran::script
