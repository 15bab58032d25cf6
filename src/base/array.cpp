#include "base/array.hpp"

#include <algorithm>
#include <functional>
#include <limits>
#include <ranges>
#include <type_traits>

#include "base/data_type.hpp"

namespace neurtran {
namespace {

template <class To, class From>
To converted(From value) {
  if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    using Limits = std::numeric_limits<To>;
    if (value >= static_cast<From>(Limits::max())) return Limits::max();
    return value > static_cast<From>(Limits::min()) ? static_cast<To>(value) : Limits::min();
  } else if constexpr (std::is_same_v<To, From> || (std::is_arithmetic_v<To> && std::is_arithmetic_v<From>)) {
    return static_cast<To>(value);  // NOLINT(bugprone-signed-char-misuse): int8 holds numbers.
  } else {
    return static_cast<To>(static_cast<double>(value));
  }
}

template <class From, class To>
void copy_axis(const From* from, const ConstView& source, To* to, const ConstView& target, std::size_t axis) {
  const std::int64_t count = source.extents()[axis];
  const std::int64_t from_stride = source.strides()[axis];
  const std::int64_t to_stride = target.strides()[axis];
  if (axis + 1 == source.extents().size()) {
    for (std::int64_t i = 0; i < count; ++i) to[i * to_stride] = converted<To>(from[i * from_stride]);
    return;
  }
  for (std::int64_t i = 0; i < count; ++i) {
    copy_axis(from + i * from_stride, source, to + i * to_stride, target, axis + 1);
  }
}

/// For an array that would hold such samples if its axes had another order.
Text advice_on_order(const ConstView& view, const Extents& sample) {
  const auto extents = view.extents();
  if (extents.size() != sample.size() && extents.size() != sample.size() + 1) return {};
  const bool is_batch = extents.size() > sample.size();
  if (is_batch && !view.has_samples_last() && std::ranges::equal(extents.first(sample.size()), sample))
    return Text::either("; its samples seem to lie along its last axis, so move that to the front",
                        "; its samples seem to lie along its first axis, so pass batch_first=.true.");
  if (is_batch && view.has_samples_last() && std::ranges::equal(extents.last(sample.size()), sample))
    return Text::either("; its samples seem to lie along its first axis, so clear samples_last",
                        "; its samples seem to lie along its last axis, so leave out batch_first");
  if (std::ranges::equal(extents.first(sample.size()), std::views::reverse(sample)))
    return Text::either("; its axes seem to be in Fortran's order, so reverse them",
                        "; its axes seem to be in Python's order, which Fortran reverses");
  return {};
}

void require_data(const ConstView& view, std::string_view name) {
  if (view.data() == nullptr && view.size() > 0) invalid(name, " is a null pointer");
}

/// Another arrangement of the elements of `original`.
View derived(const ConstView& original, const void* data, ConstView::Integers extents, ConstView::Integers strides) {
  View result(const_cast<void*>(data), original.type(), extents, strides);
  result.set_origin(original.origin());
  result.set_device(original.device(), original.stream());
  return result;
}

}  // namespace

ConstView::ConstView(const void* data, DataType type, Integers extents, Integers strides)
    : data_(data), type_(type), rank_(extents.size()) {
  size_of(type);
  if (rank_ > max_rank) unsupported("an array can have at most ", max_rank, " axes, but this one has ", rank_);
  if (!strides.empty() && strides.size() != rank_) {
    invalid("an array of ", rank_, " axes needs as many strides, but has ", strides.size());
  }
  for (std::size_t axis = rank_; axis-- > 0;) {
    if (extents[axis] < 0) {
      invalid("an array has the shape ", extents, "; extents must be known, so an assumed-size array will not do");
    }
    extents_[axis] = extents[axis];
    strides_[axis] = strides.empty() ? size_ : strides[axis];
    dense_ = dense_ && (strides_[axis] == size_ || extents[axis] == 1);
    size_ = checked_product(size_, extents[axis]);
  }
}

Array::Array(DataType type, std::span<const std::int64_t> extents)
    : type_(type), extents_(fixed_extents(shape_of(extents))), memory_(checked_product(extents) * size_of(type)) {}

Array Array::from(const ConstView& view, DataType type) {
  Array array(type, view.extents());
  copy(view, array.view());
  return array;
}

void copy(const ConstView& from, const View& to) {
  if (from.size() == 0) return;
  if (from.device() != DeviceKind::host || to.device() != DeviceKind::host)
    unsupported("this array must lie in the host's memory");
  with_type(from.type(), [&]<class From>(From) {
    with_type(to.type(), [&]<class To>(To) {
      const auto* source = static_cast<const From*>(from.data());
      auto* target = static_cast<To*>(to.mutable_data());
      if (from.is_dense() && to.is_dense()) {
        std::transform(source, source + from.size(), target, [](From value) { return converted<To>(value); });
      } else {
        copy_axis(source, from, target, to, 0);
      }
    });
  });
}

double only_number(const ConstView& view, std::string_view name) {
  if (view.size() != 1) unsupported(Quoted{name}, " must be one number, but has the shape ", view.extents());
  double value = 0;
  copy(view, {&value, view.extents()});
  return value;
}

ConstView broadcast(const ConstView& view, std::span<const std::int64_t> extents) {
  Extents strides;
  for (std::size_t axis = 0; axis < extents.size(); ++axis)
    strides.push_back(view.extents().empty() || view.extents()[axis] == 1 ? 0 : view.strides()[axis]);
  return derived(view, view.data(), extents, span_of(strides));
}

View writable(const ConstView& view) { return derived(view, view.data(), view.extents(), view.strides()); }

ConstView moved_to(const void* data, const ConstView& view) {
  ConstView result = derived(view, data, view.extents(), view.strides());
  result.set_samples_last(view.has_samples_last());
  result.set_name(view.name());
  return result;
}

Range reach_of(const ConstView& view) {
  Range elements{0, view.is_dense() ? view.size() : 1};
  for (std::size_t axis = 0; !view.is_dense() && axis < view.extents().size(); ++axis) {
    const std::int64_t reach = (view.extents()[axis] - 1) * view.strides()[axis];
    (reach < 0 ? elements.begin : elements.end) += reach;
  }
  return {elements.begin * size_of(view.type()), elements.end * size_of(view.type())};
}

ConstView rows_of(const ConstView& view, Range rows) {
  Extents extents(view.extents().begin(), view.extents().end());
  extents[0] = rows.size();
  return derived(view, advance(view.data(), rows.begin * view.strides()[0], size_of(view.type())), span_of(extents),
                 view.strides());
}

View rows_of(const View& view, Range rows) { return writable(rows_of(static_cast<const ConstView&>(view), rows)); }

ConstView as_batch(const ConstView& view, const Extents& sample, std::string_view name, std::size_t sample_axis) {
  const auto extents = view.extents();
  require_data(view, name);
  if (extents.size() <= 1 && sample == Extents{1}) {  // One number for each sample needs no axis of its own.
    const std::array<std::int64_t, 2> strides{extents.empty() ? 1 : view.strides()[0], 1};
    return derived(view, view.data(), std::array<std::int64_t, 2>{view.size(), 1}, strides);
  }
  const bool is_lone = extents.size() == sample.size() && !view.has_samples_last();
  const std::size_t given = is_lone ? max_rank : view.has_samples_last() ? sample.size() : sample_axis;
  bool fits = is_lone || extents.size() == sample.size() + 1;
  for (std::size_t axis = 0; fits && axis < sample.size(); ++axis)
    fits = extents[axis + (axis < given ? 0 : 1)] == sample[axis];
  if (!fits) {
    const Shape one = shape_of(span_of(sample));
    const std::size_t at = is_lone ? sample_axis : given;
    invalid(name, " must have the shape ", join(join(axes_of(one, 0, at), {sample_count}), axes_of(one, at)),
            view.has_samples_last() ? Text() : Text::of(", or ", sample, " for one sample"), ", but has the shape ",
            extents, sample_axis == 0 ? advice_on_order(view, sample) : Text());
  }
  if (given == 0) return view;
  Extents batch_extents{is_lone ? 1 : extents[given]};
  Extents batch_strides{is_lone ? 0 : view.strides()[given]};
  for (std::size_t axis = 0; axis < extents.size(); ++axis) {
    if (axis == given) continue;
    batch_extents.push_back(extents[axis]);
    batch_strides.push_back(view.strides()[axis]);
  }
  return derived(view, view.data(), span_of(batch_extents), span_of(batch_strides));
}

ConstView with_samples_last(const ConstView& batch) {
  Extents extents(batch.extents().begin(), batch.extents().end());
  Extents strides(batch.strides().begin(), batch.strides().end());
  for (Extents* list : {&extents, &strides}) std::ranges::rotate(*list, list->begin() + 1);
  ConstView turned = derived(batch, batch.data(), span_of(extents), span_of(strides));
  turned.set_samples_last();
  return turned;
}

ConstView repeated_row(const ConstView& batch, std::int64_t row, std::int64_t count) {
  Extents extents(batch.extents().begin(), batch.extents().end());
  extents[0] = count;
  return broadcast(rows_of(batch, {row, row + 1}), span_of(extents));
}

void require_real(const ConstView& view, std::string_view name) {
  if (!is_real(view.type())) invalid(name, " must hold float32 or float64, but holds ", view.type());
}

void require_array(const ConstView& view, std::span<const std::int64_t> extents, std::string_view name) {
  require_data(view, name);
  if (!std::ranges::equal(view.extents(), extents)) {
    invalid(name, " must have the shape ", extents, ", but has the shape ", view.extents());
  }
}

bool may_overlap(const ConstView& a, const ConstView& b) {
  const auto bounds = [](const ConstView& view) {
    const Range bytes = reach_of(view);
    return std::pair(advance(view.data(), bytes.begin, 1), advance(view.data(), bytes.end, 1));
  };
  if (a.size() == 0 || b.size() == 0 || a.device() != b.device()) return false;
  const auto [a_begin, a_end] = bounds(a);
  const auto [b_begin, b_end] = bounds(b);
  return std::less<>()(a_begin, b_end) && std::less<>()(b_begin, a_end);
}

void require_apart(const ConstView& input, std::string_view input_name, const ConstView& output,
                   std::string_view output_name) {
  if (input.is_dense() && output.is_dense() && may_overlap(input, output))
    invalid(output_name, " must not share memory with ", input_name);
}

}  // namespace neurtran
