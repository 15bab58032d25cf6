#include "io/data/dataset_conventions.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <sstream>
#include <utility>

#include "base/attributes.hpp"
#include "base/data_type.hpp"
#include "io/data/table_cells.hpp"
#include "io/files.hpp"

namespace neurtran::io::cf {
namespace {

struct Numbers {
  std::vector<Exact> values;
  NumberType type;
};

/// The integers of so many bits.
Bounds integers_of(int bits, bool is_signed) {
  const Exact count = std::ldexp(Exact{1}, bits);
  return is_signed ? Bounds{-count / 2, count / 2 - 1} : Bounds{0, count - 1};
}

/// Some writers give numbers as text, such as "-999" or "1.e+20f". Words alone, such as "none", name no number.
Numbers numbers_in_text(std::string text) {
  const bool has_digits = text.find_first_of("0123456789") != std::string::npos;
  std::ranges::replace(text, ',', ' ');
  Numbers result{{}, {false, true, 64}};
  std::istringstream words(text);
  for (std::string word; words >> word;) {
    if (!table::number_in(word) && std::string_view("fFsSbBlL").find(word.back()) != std::string_view::npos)
      word.pop_back();
    const std::optional<table::CellNumber> number = table::number_in(word);
    if (!number && has_digits) bad_file("it must hold numbers, but holds ", Quoted{text});
    if (!number) continue;
    result.values.push_back(number->value);
    result.type.is_real = result.type.is_real || !number->is_whole;
  }
  return result;
}

/// An attribute of `count` numbers, or of any count if that is 0. It has no values if it is absent.
Numbers numbers(const AttributeFinder& find, const char* name, std::size_t count, bool may_be_text = true) {
  const auto read = [&] {
    const StoredAttribute attribute = find(name).value_or(StoredAttribute{});
    Numbers result{attribute.values, attribute.type};
    if (const std::optional<std::string>& text = attribute.text) {
      if (!may_be_text) bad_file("it must hold numbers, but holds text");
      result = numbers_in_text(*text);
      if (count > 0 && result.values.empty()) bad_file("it must hold numbers, but holds ", Quoted{*text});
    }
    if (count > 0 && !result.values.empty() && result.values.size() != count)
      bad_file("it must hold ", count == 1 ? "one number" : "two numbers", ", but holds ", result.values.size());
    return result;
  };
  return in_context(read, "attribute ", name);
}

/// What `_Unsigned` says, or else the older `signedness`.
std::optional<bool> says_unsigned(const AttributeFinder& find) {
  for (const auto& [name, yes, no] : {std::array{"_Unsigned", "true", "false"}, {"signedness", "unsigned", "signed"}}) {
    const std::optional<StoredAttribute> attribute = find(name);
    if (!attribute) continue;
    const std::string text = attribute->text.value_or("");
    if (!is_one_of(text, {yes, no})) bad_file("attribute ", name, ": it must be the text '", yes, "' or '", no, "'");
    return is_one_of(text, {yes});
  }
  return std::nullopt;
}

/// What NetCDF puts where nothing was written. Every value of a byte may be meant, so bytes have none.
std::optional<Exact> default_fill(NumberType type) {
  if (type.is_real) return type.bits >= 32 ? std::optional(std::ldexp(Exact{15}, 119)) : std::nullopt;
  if (type.bits == 8) return std::nullopt;
  const Exact margin = type.bits == 64 ? 2 : 1;
  return type.is_signed ? margin - std::ldexp(Exact{1}, type.bits - 1) : std::ldexp(Exact{1}, type.bits) - margin;
}

/// The float64 number that has the shortest digits of a float32 one, such as 1e20 for 1e20f.
Exact with_same_digits(Exact single) {
  std::array<char, 32> digits{};
  double number = 0;
  const char* const end = std::to_chars(digits.data(), digits.data() + digits.size(), static_cast<float>(single)).ptr;
  std::from_chars(digits.data(), end, number);
  return number;
}

class AttributeReader {
 public:
  AttributeReader(const AttributeFinder& attributes, NumberType stored) : attributes_(attributes), stored_(stored) {
    result_.type = stored_;
  }

  Conventions read(bool is_netcdf) {
    read_packing();
    read_range();
    if (!stored_.is_real && stored_.is_signed) read_sign();
    const Numbers fill_value = numbers(attributes_, "_FillValue", 1);
    add_markers(fill_value, "_FillValue");
    if (const std::optional<Exact> usual = default_fill(stored_); usual && is_netcdf && fill_value.values.empty())
      result_.markers.push_back(as_stored(*usual));
    add_markers(numbers(attributes_, "missing_value", 0), "missing_value");
    apply_range();
    if (result_.stored.least > result_.stored.most || result_.unpacked.least > result_.unpacked.most)
      bad_file("its valid range is empty");
    return std::move(result_);
  }

 private:
  [[nodiscard]] bool is_packed_integer() const { return result_.unpacked_type && !stored_.is_real; }
  [[nodiscard]] Bounds integers() const { return integers_of(stored_.bits, result_.type.is_signed); }
  [[nodiscard]] bool is_storable(Exact value) const { return value == std::trunc(value) && integers().holds(value); }

  /// Whether a number is float32 and the variable float64, so that its writer may have meant more digits.
  [[nodiscard]] bool is_narrower(NumberType type) const {
    return type.is_real && type.bits == 32 && stored_.is_real && stored_.bits > 32;
  }

  [[nodiscard]] Exact as_stored(Exact value) const {
    if (stored_.is_real && stored_.bits == 16) return static_cast<double>(Float16(static_cast<double>(value)));
    const bool wraps =
        stored_.is_signed != result_.type.is_signed && value < 0 && value >= integers_of(stored_.bits, true).least;
    return wraps ? value + std::ldexp(Exact{1}, stored_.bits) : value;
  }

  /// The stored numbers that unpack to these values, to the nearest.
  [[nodiscard]] Bounds packed(Bounds values) const {
    const Exact a = std::round((values.least - result_.offset) / result_.scale);
    const Exact b = std::round((values.most - result_.offset) / result_.scale);
    return {std::min(a, b), std::max(a, b)};
  }

  void read_packing() {
    bool is_single = stored_.bits <= (stored_.is_real ? 32 : 16);
    for (const auto& [name, value] :
         {std::pair("scale_factor", &result_.scale), std::pair("add_offset", &result_.offset)}) {
      const Numbers given = numbers(attributes_, name, 1, false);
      if (given.values.empty()) continue;
      *value = given.values[0];
      if (!std::isfinite(*value)) bad_file("attribute ", name, ": it is not finite");
      is_single = is_single && given.type.is_real && given.type.bits <= 32;
      result_.unpacked_type = is_single ? DataType::float32 : DataType::float64;
    }
  }

  void read_range() {
    const Numbers both = numbers(attributes_, "valid_range", 2);
    const auto limit = [&](const char* name, std::size_t side, Exact& bound) {
      const Numbers given =
          both.values.empty() ? numbers(attributes_, name, 1) : Numbers{{both.values[side]}, both.type};
      if (given.values.empty() || std::isnan(given.values[0])) return;
      bound = given.values[0];
      if (const Exact other = is_narrower(given.type) ? with_same_digits(bound) : bound; (other < bound) == (side == 0))
        bound = other;
      has_real_range_ = has_real_range_ || given.type.is_real;
    };
    limit("valid_min", 0, range_.least);
    limit("valid_max", 1, range_.most);
  }

  /// The classic format has no unsigned types, so a range such as 0 to 255 declares one. In the variable's own type,
  /// that range reads 0 to -1.
  void read_sign() {
    const std::optional<bool> stated = says_unsigned(attributes_);
    result_.type.is_signed = !stated.value_or(false);
    if (!result_.type.is_signed) return;
    const bool reaches_unsigned = range_.most > integers().most && range_.most <= integers_of(stored_.bits, false).most;
    const bool wraps = range_.least >= 0 && range_.most < 0 && !has_real_range_;
    if (!reaches_unsigned && !wraps) return;
    // A range of reals may also be that of the unpacked values, unless they cannot reach it.
    if (is_packed_integer() && has_real_range_ && could_bound_unpacked_values()) return;
    if (stated || (range_.least < 0 && std::isfinite(range_.least))) {
      doubt_sign("its valid range");
    } else {
      result_.type.is_signed = false;
    }
  }

  void doubt_sign(std::string_view cause) {
    result_.ambiguities.push_back(
        {{},
         {0, infinity},
         Text::of(cause, " lies beyond the signed integers, so they could stand for unsigned ones; ",
                  "if so, give the variable the attribute _Unsigned = \"true\", and else correct ", cause)
             .str()});
  }

  void add_markers(const Numbers& given, std::string_view name) {
    for (const Exact value : given.values) {
      result_.markers.push_back(as_stored(value));
      if (is_narrower(given.type)) result_.markers.push_back(with_same_digits(value));
      if (stored_.is_real || std::isnan(value)) continue;
      // The conventions want a stored number, but some files give the value that it unpacks to.
      const Exact number = packed({value, value}).least;
      if (is_packed_integer() && given.type.is_real && is_storable(number) && number != as_stored(value)) {
        if (!is_storable(as_stored(value))) {
          result_.markers.push_back(number);
          continue;
        }
        result_.ambiguities.push_back({{number, number},
                                       {infinity, infinity},
                                       Text::of("that unpacks to its ", name, ", which is real, and so could be meant ",
                                                "packed or unpacked; give that attribute the type of the variable")
                                           .str()});
      } else if (result_.type.is_signed && value > integers().most && value <= integers_of(stored_.bits, false).most) {
        doubt_sign(Text::of("its ", name).str());
      }
    }
  }

  [[nodiscard]] bool has_limits_that(const auto& hold) const {
    return (std::isinf(range_.least) || hold(range_.least)) && (std::isinf(range_.most) || hold(range_.most));
  }

  [[nodiscard]] bool could_bound_unpacked_values() const {
    // Writers round the scale, and so miss the ends of the type a little.
    const Exact margin = std::ldexp(Exact{1}, stored_.bits - 6);
    const Bounds reach{integers().least - margin, integers().most + margin};
    return has_limits_that([&](Exact limit) { return reach.holds(packed({limit, limit}).least); });
  }

  /// The conventions want a range of stored numbers, but older files give that of the unpacked values, in reals.
  void apply_range() {
    const Bounds stored{as_stored(range_.least), as_stored(range_.most)};
    const Numbers stated = numbers(attributes_, "unpacked_valid_range", 2);
    if (!stated.values.empty() && !range_.is_limited()) result_.unpacked = {stated.values[0], stated.values[1]};
    if (!range_.is_limited()) return;
    if (!is_packed_integer() || !stated.values.empty()) {
      result_.stored = stored;
    } else if (!has_limits_that([&](Exact limit) { return is_storable(as_stored(limit)); }) ||
               (has_real_range_ && has_values_beyond(stored))) {
      result_.unpacked = range_;
    } else {
      result_.stored = stored;
      if (!has_real_range_ || !could_bound_unpacked_values()) return;
      result_.ambiguities.push_back(
          {stored, packed(range_),
           "its valid range is real, and so could bound the stored numbers or the unpacked values; "
           "for the first, give it the type of the variable, and for the second, call it "
           "unpacked_valid_range (ncatted and ncrename do that)"});
    }
  }

  /// Whether `actual_range`, which is that of the valid unpacked values, lies in the range only if that is unpacked.
  [[nodiscard]] bool has_values_beyond(Bounds stored) const {
    const std::vector<Exact> actual = numbers(attributes_, "actual_range", 0).values;
    if (actual.size() != 2 || !range_.holds(actual[0]) || !range_.holds(actual[1])) return false;
    const Bounds numbers = packed({actual[0], actual[1]});
    return integers().holds(numbers.least) && integers().holds(numbers.most) &&
           (!stored.holds(numbers.least) || !stored.holds(numbers.most));
  }

  const AttributeFinder& attributes_;
  NumberType stored_;
  Bounds range_;  ///< It is the valid range as the file gives it.
  bool has_real_range_ = false;
  Conventions result_;
};

}  // namespace

Conventions conventions_of(const AttributeFinder& attributes, NumberType stored, bool is_netcdf) {
  return AttributeReader(attributes, stored).read(is_netcdf);
}

void require_same_conventions(const AttributeFinder& source, const AttributeFinder& whole) {
  const auto refuse = [](const char* name) {
    bad_file("its attribute ", name, " is not that of the virtual dataset, which alone counts; give the virtual ",
             "dataset the same one, or unpack the sources");
  };
  for (const char* name :
       {"scale_factor", "add_offset", "_FillValue", "missing_value", "valid_range", "valid_min", "valid_max"}) {
    std::vector<Exact> own = numbers(source, name, 0).values;
    std::vector<Exact> common = numbers(whole, name, 0).values;
    // A NaN is missing with or without an attribute that says so.
    for (auto* values : {&own, &common}) std::erase_if(*values, [](Exact value) { return std::isnan(value); });
    if (!own.empty() && own != common) refuse(name);
  }
  if (says_unsigned(source).value_or(false) && !says_unsigned(whole).value_or(false)) refuse("_Unsigned");
}

}  // namespace neurtran::io::cf
