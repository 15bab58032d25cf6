#include "nn/script/tensor.hpp"

#include <algorithm>
#include <utility>

#include "ops/indexing.hpp"
#include "ops/shaping.hpp"

namespace neurtran::script {
namespace {

constexpr std::size_t max_view_depth = 200;

/// So many pieces of a tensor that is filled in a loop become one, or each write would cost as much as all before it.
constexpr std::ptrdiff_t pieces_per_bundle = 128;

/// Adds the entries of `x` from `begin` to `end`, as the pieces that it was joined from.
void add_pieces(Values& pieces, Value x, std::size_t axis, Size begin, Size end, int depth = 0) {
  constexpr int deepest = 4;
  if (begin == end) return;
  const auto* const joined = made_by<ops::Concatenate>(x);
  const auto covered = [&] {
    Size sum;
    for (const ops::Interval place : joined->places) sum = sum + place.size();
    return sum;
  };
  const bool is_whole_bundle = joined != nullptr && depth > 0 && std::ssize(joined->places) >= pieces_per_bundle &&
                               begin == 0 && end == joined->extent;
  if (joined == nullptr || joined->axis != axis || depth == deepest || is_whole_bundle || !begin.is_number() ||
      !end.is_number() || !std::ranges::all_of(joined->places, &ops::Interval::is_fixed) ||
      covered() != joined->extent) {
    pieces.push_back(part_of(x, axis, begin, end));
    return;
  }
  for (std::size_t i = 0; const ops::Interval place : joined->places) {
    const Size first = larger(begin, place.begin);
    const Size last = larger(first, smaller(end, place.end));
    add_pieces(pieces, x.operand(i++), axis, first - place.begin, last - place.begin, depth + 1);
  }
}

}  // namespace

Value Data::imaginary() const { return imag ? imag : ops::zeros_like(real); }

Tensor::Tensor(Tensor& base, ViewRule rule)
    : data_(rule.read(base.read())),
      base_(&base),
      root_(base.root_),
      rule_(std::move(rule)),
      depth_(base.depth_ + 1),
      version_(root_->version_) {
  if (depth_ > max_view_depth) unsupported("at most ", max_view_depth, " views can be taken of each other in a row");
}

const Data& Tensor::read() {
  if (root_->is_spoilt_) {
    unsupported(
        "it reads a tensor that may or may not share its memory with one that has been changed, which depends on "
        "PyTorch's strides; use clone() where the two are reshaped or made contiguous");
  }
  if (version_ != root_->version_) {
    data_ = rule_.read(base_->read());
    version_ = root_->version_;
  }
  return data_;
}

void Tensor::write(const Data& data) {
  if (base_ != nullptr) {
    if (!rule_.write) unsupported("it writes through a view whose elements may overlap; clone that first");
    base_->write(rule_.write(base_->read(), data));
  } else {
    ++version_;
  }
  data_ = data;
  version_ = root_->version_;
  for (std::vector<Tensor*> waiting = std::exchange(twins_, {}); !waiting.empty();) {
    Tensor& twin = *waiting.back();
    waiting.pop_back();
    if (&twin == this) continue;
    twin.is_spoilt_ = true;
    for (Tensor* next : std::exchange(twin.twins_, {})) waiting.push_back(next);
  }
}

void Tensor::may_share_with(Tensor& other) {
  root_->twins_.push_back(other.root_);
  other.root_->twins_.push_back(root_);
}

Value part_of(Value x, std::size_t axis, Size begin, Size end) {
  const ops::Repetition repetition = ops::repetition_of(x);
  if (!repetition.added[axis]) return ops::slice(x, axis, {begin, end});
  require_no_rows(x.shape()[axis]);
  Shape shape = x.shape();
  shape[axis] = end - begin;
  return ops::repeated(repetition, shape);
}

Value with_part(Value x, std::size_t axis, Size begin, Value part) {
  Values pieces;
  add_pieces(pieces, x, axis, 0, begin);
  const std::ptrdiff_t place = std::ssize(pieces);
  pieces.push_back(part);
  add_pieces(pieces, x, axis, begin + part.shape()[axis].size(), x.shape()[axis].size());
  if (std::ssize(pieces) > 2 * pieces_per_bundle) {
    const auto first = pieces.begin() + (place >= pieces_per_bundle ? place - pieces_per_bundle : place + 1);
    *first = ops::concatenate(Values(first, first + pieces_per_bundle), axis);
    pieces.erase(first + 1, first + pieces_per_bundle);
  }
  return ops::concatenate(pieces, axis);
}

}  // namespace neurtran::script
