#include "io/data/dataset_coding.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <type_traits>
#include <utility>
#include <vector>

#include "base/data_type.hpp"
#include "io/files.hpp"
#include "train/data/source.hpp"

namespace neurtran::io {
namespace {

struct Rules : cf::Conventions {
  std::optional<double> fill;
  bool needs_reals;
};

/// The nearest number of the type.
template <class T>
T nearest(Exact value) {
  using Limits = std::numeric_limits<T>;
  if constexpr (std::is_integral_v<T>) value = std::clamp<Exact>(value, Limits::min(), Limits::max());
  return static_cast<T>(value);
}

template <class Stored, class Value>
class TypedCoding final : public Coding {
 public:
  explicit TypedCoding(const Rules& rules)
      : ambiguities_(rules.ambiguities),
        least_(nearest<Stored>(is_whole ? std::ceil(rules.stored.least) : rules.stored.least)),
        most_(nearest<Stored>(is_whole ? std::floor(rules.stored.most) : rules.stored.most)),
        least_value_(nearest<Value>(rules.unpacked.least)),
        most_value_(nearest<Value>(rules.unpacked.most)),
        scale_(nearest<Value>(rules.scale)),
        offset_(nearest<Value>(rules.offset)),
        is_packed_(rules.unpacked_type.has_value()),
        marks_gaps_(rules.marks_gaps()) {
    for (const Exact marker : rules.markers) {
      if (!std::isnan(marker) && (!is_whole || nearest<Stored>(marker) == marker))
        markers_.push_back(nearest<Stored>(marker));
    }
    if constexpr (std::is_floating_point_v<Value>) gap_ = std::numeric_limits<Value>::quiet_NaN();
    if (!rules.fill) return;
    gap_ = nearest<Value>(*rules.fill);
    if (!std::isfinite(gap_)) invalid("fill must be a finite number of ", type(), ", but is ", *rules.fill);
  }

  [[nodiscard]] DataType type() const override { return data_type_of<Value>(); }
  [[nodiscard]] bool marks_gaps() const override { return marks_gaps_; }

  void decode(const void* stored, const View& to) const override {
    for (const cf::Ambiguity& ambiguity : ambiguities_) {
      for (const Stored number : std::span(static_cast<const Stored*>(stored), static_cast<std::size_t>(to.size()))) {
        const auto exact = static_cast<Exact>(number);
        if (ambiguity.first.holds(exact) != ambiguity.second.holds(exact) && std::ranges::count(markers_, number) == 0)
          bad_file("it holds the stored number ", static_cast<double>(number), ", but ", ambiguity.cause);
      }
    }
    set_each(to, [&](std::int64_t i) { return value_of(static_cast<const Stored*>(stored)[i]); });
  }

  void clear(const View& to) const override {
    set_each(to, [&](std::int64_t /*i*/) { return gap_; });
  }

 private:
  static constexpr bool is_whole = std::is_integral_v<Stored>;

  template <class Give>
  static void set_each(const View& to, const Give& give) {
    for_each_line(to, {0, to.size()}, [&](std::int64_t at, std::int64_t step, std::int64_t done, std::int64_t count) {
      Value* line = static_cast<Value*>(to.mutable_data()) + at;
      for (std::int64_t i = 0; i < count; ++i) line[i * step] = give(done + i);
    });
  }

  [[nodiscard]] Value value_of(Stored number) const {
    bool is_valid = number >= least_ && number <= most_;  // A NaN is not.
    for (const Stored marker : markers_) is_valid = is_valid && number != marker;
    if (!is_valid) return gap_;
    // NOLINTNEXTLINE(bugprone-signed-char-misuse, misc-const-correctness): int8 holds numbers, and reals change.
    auto value = static_cast<Value>(number);
    if constexpr (std::is_floating_point_v<Value>) {
      if (is_packed_) value = value * scale_ + offset_;
    } else if (std::is_unsigned_v<Stored> && value < 0) {
      unsupported("it holds ", number, ", which is too large for int64");
    }
    return value >= least_value_ && value <= most_value_ ? value : gap_;
  }

  std::vector<cf::Ambiguity> ambiguities_;
  std::vector<Stored> markers_;
  Stored least_;
  Stored most_;
  Value least_value_;
  Value most_value_;
  Value scale_;
  Value offset_;
  Value gap_ = static_cast<Value>(missing_integer);
  bool is_packed_;
  bool marks_gaps_;
};

template <class Stored>
std::unique_ptr<const Coding> make(const Rules& rules) {
  if constexpr (std::is_integral_v<Stored>) {
    if (!rules.unpacked_type && !rules.needs_reals) return std::make_unique<TypedCoding<Stored, std::int64_t>>(rules);
  }
  if constexpr (sizeof(Stored) <= 2 || std::is_same_v<Stored, float>) {
    const DataType plain = std::is_integral_v<Stored> ? DataType::float64 : DataType::float32;
    if (rules.unpacked_type.value_or(plain) == DataType::float32)
      return std::make_unique<TypedCoding<Stored, float>>(rules);
  }
  return std::make_unique<TypedCoding<Stored, double>>(rules);
}

template <class Signed>
std::unique_ptr<const Coding> make_whole(bool is_signed, const Rules& rules) {
  return is_signed ? make<Signed>(rules) : make<std::make_unsigned_t<Signed>>(rules);
}

}  // namespace

std::unique_ptr<const Coding> Coding::of(const cf::Conventions& conventions, std::optional<double> fill,
                                         bool needs_reals) {
  const Rules rules{conventions, fill, needs_reals};
  const auto [is_real, is_signed, bits] = rules.type;
  if (is_real) return bits <= 32 ? make<float>(rules) : make<double>(rules);
  if (bits > 64) unsupported("it holds integers of ", bits, " bits");
  if (bits <= 8) return make_whole<std::int8_t>(is_signed, rules);
  if (bits <= 16) return make_whole<std::int16_t>(is_signed, rules);
  return bits <= 32 ? make_whole<std::int32_t>(is_signed, rules) : make_whole<std::int64_t>(is_signed, rules);
}

}  // namespace neurtran::io
