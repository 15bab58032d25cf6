#include "train/optimizers/vectors.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "base/data_type.hpp"
#include "base/team.hpp"
#include "ops/elementwise.hpp"
#include "ops/indexing.hpp"
#include "ops/shaping.hpp"

namespace neurtran {
namespace {

/// The sum of `term` of each element, through so many partial sums that the loop runs in vectors.
template <class Sum, class T, class Term>
Sum sum_of(const T* values, Range part, const Term& term) {
  constexpr std::int64_t lanes = 128 / sizeof(Sum);
  std::array<Sum, lanes> sums{};
  std::int64_t i = part.begin;
  for (; i + lanes <= part.end; i += lanes) {
    for (std::int64_t lane = 0; lane < lanes; ++lane) sums[static_cast<std::size_t>(lane)] += term(values[i + lane]);
  }
  for (; i < part.end; ++i) sums[0] += term(values[i]);
  return std::accumulate(sums.begin(), sums.end(), Sum{0});
}

/// The same in a number of pieces that depends only on the length, which threads share.
template <class Sum, class T, class Term>
Sum shared_sum_of(const T* values, Range part, const Term& term) {
  std::array<Sum, 64> sums{};
  const std::int64_t pieces = std::clamp<std::int64_t>(part.size() / work_per_thread, 1, sums.size());
  if (pieces == 1) return sum_of<Sum>(values, part, term);
  run_team(threads_for(pieces * work_per_thread), [&](Share share) {
    const Range mine = share.of(pieces);
    for (std::int64_t piece = mine.begin; piece < mine.end; ++piece)
      sums[static_cast<std::size_t>(piece)] =
          sum_of<Sum>(values + part.begin, Share{piece, pieces}.of(part.size()), term);
  });
  return std::accumulate(sums.begin(), sums.end(), Sum{0});
}

// What the terms need beyond arithmetic, for numbers and for a graph's values.

auto magnitude(std::floating_point auto x) { return std::abs(x); }
Value magnitude(Value x) { return ops::apply(Function::abs, x); }

template <std::floating_point T>
T times(double factor, T x) {
  return static_cast<T>(factor) * x;
}
Value times(double factor, Value x) { return x * ops::constant(x.builder(), x.type(), factor); }

template <std::floating_point T>
T sign_of(T x) {
  return x == 0 ? T{0} : std::copysign(T{1}, x);
}
Value sign_of(Value x) { return ops::apply(Function::sign, x); }

/// An input of `builder` for each part of a vector, which is the given argument.
Values add_parts(Builder& builder, DataType type, Parts parts, std::size_t argument, std::vector<Port>& ports) {
  Values inputs;
  for (const Range part : parts) {
    inputs.push_back(builder.input({type, {part.size()}}));
    ports.push_back({argument, part.begin * size_of(type)});
  }
  return inputs;
}

}  // namespace

// A layer may declare its weights in another order when it is new than when it is loaded.
std::vector<Range> trained_parts(const Architecture& architecture) {
  std::vector<Range> arrays;
  for (const Weight& weight : architecture.weights) {
    if (architecture.trains(weight))
      arrays.push_back({weight.offset, weight.offset + checked_product(span_of(weight.extents))});
  }
  std::ranges::sort(arrays, {}, [](Range array) { return std::pair(array.begin, array.end); });
  std::vector<Range> parts;
  for (const Range array : arrays) {
    if (parts.empty() || parts.back().end != array.begin) parts.push_back(array);
    parts.back().end = array.end;
  }
  return parts;
}

std::string_view bytes_of(const ConstView& vector) {
  return {static_cast<const char*>(vector.data()), static_cast<std::size_t>(vector.size() * size_of(vector.type()))};
}

template <class Term>
double Vectors::total(Pass pass, const ConstView& vector, const Target& target, const Term& term) const {
  const bool is_check = pass == Pass::finite || pass == Pass::finite_squares;  // It needs no more digits.
  const Range whole{0, vector.size()};
  const Parts parts = is_check ? Parts(&whole, 1) : parts_;
  if (vector.size() == 0 || parts.empty()) return 0;
  if (target.device == nullptr) {
    return with_real_type(vector.type(), [&]<class T>(T) {
      const auto* const values = static_cast<const T*>(vector.data());
      if (is_check) return double{shared_sum_of<T>(values, whole, term)};
      double sum = 0;
      for (const Range part : parts)
        sum += shared_sum_of<double>(values, part, [&](double value) { return term(value); });
      return sum;
    });
  }
  const DataType type = is_check || !target.device->traits().has_float64 ? vector.type() : DataType::float64;
  std::unique_ptr<const Executable>& plan = plans_[{pass, vector.size()}];
  if (!plan) {
    Builder builder;
    Ports ports{.outputs = {{1}}};
    const Values inputs = add_parts(builder, vector.type(), parts, 0, ports.inputs);
    Values sums;
    for (const Value input : inputs) sums.push_back(ops::sum(term(ops::cast(input, type)), 0, 1));
    plan = std::make_unique<Executable>(builder.finish(inputs, {ops::add_up(sums)}), ports, target);
  }
  double sum = 0;
  Memory unused;
  plan->run(std::array<void*, 2>{const_cast<void*>(vector.data()), result_.reserve(*target.device, sizeof sum)}, 0, 0,
            unused);
  target.copy(target.device->here(ConstView(result_.data(), type, {})), {&sum, DataType::float64, {}});
  return sum;
}

template <class Term>
void Vectors::add(Pass pass, const View& sum, const ConstView& vector, const Target& target, const Term& term) const {
  if (target.device == nullptr) {
    return with_real_type(vector.type(), [&]<class T>(T) {
      const auto* const from = static_cast<const T*>(vector.data());
      auto* const to = static_cast<T*>(sum.mutable_data());
      for (const Range part : parts_) {
        for (std::int64_t i = part.begin; i < part.end; ++i) to[i] += term(from[i]);
      }
    });
  }
  std::unique_ptr<const Executable>& plan = plans_[{pass, vector.size()}];
  if (!plan) {
    Builder builder;
    Ports ports;
    Values inputs = add_parts(builder, vector.type(), parts_, 0, ports.outputs);
    ports.inputs = ports.outputs;
    Values outputs;
    for (const Value part : add_parts(builder, vector.type(), parts_, 1, ports.inputs)) {
      outputs.push_back(inputs[outputs.size()] + term(part));
      inputs.push_back(part);
    }
    plan = std::make_unique<Executable>(builder.finish(inputs, outputs), ports, target);
  }
  Memory unused;
  plan->run(std::array{sum.mutable_data(), const_cast<void*>(vector.data())}, 0, 0, unused);
}

bool Vectors::is_finite(const ConstView& vector, const Target& target) const {
  return total(Pass::finite, vector, target, [](auto x) { return times(0, x); }) == 0;
}

bool Vectors::has_finite_squares(const ConstView& vector, const Target& target) const {
  return total(Pass::finite_squares, vector, target, [](auto x) { return times(0, x * x); }) == 0;
}

double Vectors::norm_of(const ConstView& vector, const Target& target) const {
  const double plain = std::sqrt(total(Pass::norm, vector, target, [](auto x) { return x * x; }));
  if (!std::isinf(plain)) return plain;
  const double scale = vector.type() == DataType::float64 ? 0x1p-600 : 0x1p-90;
  const auto scaled_square = [=](auto x) { return times(scale, x) * times(scale, x); };
  return std::sqrt(total(Pass::scaled_norm, vector, target, scaled_square)) / scale;
}

void Vectors::add_to(const View& sum, const ConstView& vector, const Target& target) const {
  add(Pass::add, sum, vector, target, [](auto x) { return x; });
}

double Vectors::penalty_of(const ConstView& parameters, const Target& target) const {
  const auto term = [l1 = penalty_.l1, l2 = penalty_.l2](auto x) { return times(l1, magnitude(x)) + times(l2, x) * x; };
  return penalty_.l1 == 0 && penalty_.l2 == 0 ? 0 : total(Pass::penalty, parameters, target, term);
}

void Vectors::add_penalty(const ConstView& parameters, const View& gradient, const Target& target) const {
  const auto term = [l1 = penalty_.l1, l2 = penalty_.l2](auto x) { return times(l1, sign_of(x)) + times(2 * l2, x); };
  if (penalty_.l1 != 0 || penalty_.l2 != 0) add(Pass::penalty_slope, gradient, parameters, target, term);
}

}  // namespace neurtran
