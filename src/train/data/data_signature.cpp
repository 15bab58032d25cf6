#include "train/data/data_signature.hpp"

#include <bit>
#include <cmath>
#include <span>
#include <vector>

#include "base/random.hpp"

namespace neurtran {
namespace {

/// The terms of the ranks add up without overflow.
constexpr unsigned spare_bits = 20;

Symbol numbered_by(const Examples& examples, const Examples::Field& field) {
  return field.role == Examples::Field::input ? examples.shapes().inputs[field.spec].points_to : Symbol::one;
}

void read_values(const Examples::Field& field, Range rows, std::vector<double>& values) {
  values.resize(static_cast<std::size_t>(rows.size() * field.row_size()));
  if (values.empty()) return;
  std::optional<Array> read;
  if (field.source)
    field.source->read(rows, read.emplace(field.rows.type(), rows_of(field.rows, {0, rows.size()}).extents()).view());
  const ConstView given = read ? read->view() : rows_of(field.rows, rows);
  copy(*Fetched(given), {values.data(), given.extents()});
}

std::int64_t bits_of_value(double value) { return std::isnan(value) ? -1 : std::bit_cast<std::int64_t>(value); }

/// Each step is a bijection, so one changed value always changes the hash.
std::uint64_t hash_of_row(std::uint64_t hash, std::span<const double> values, double origin) {
  constexpr std::uint64_t odd = 0x9e3779b97f4a7c15U;
  for (const double value : values) {
    hash ^= static_cast<std::uint64_t>(bits_of_value(value - origin));
    hash = (hash ^ (hash >> 32U)) * odd;
  }
  return (hash + values.size()) * odd;
}

}  // namespace

std::int64_t hash_of_probes(const Examples& examples, Range own, Range samples) {
  constexpr std::int64_t probes = 8;
  std::uint64_t total = 0;
  std::vector<double> values;
  for (std::int64_t probe = 0; probe < probes; ++probe) {
    const std::int64_t sample = samples.begin + (samples.size() - 1) * probe / (probes - 1);
    if (!own.contains(sample)) continue;
    RandomStream hash(samples.size(), RandomStream::Use::noise, probe);
    for (const Examples::Field& field : examples.fields()) {
      if (field.is_shared || numbered_by(examples, field) != Symbol::one) continue;
      read_values(field, examples.rows_in(sample - own.begin, field.symbol), values);
      const auto origin = static_cast<double>(field.role == Examples::Field::labels ? field.rows.origin() : 0);
      for (const double value : values) hash = hash.branch(bits_of_value(value - origin));
    }
    total += hash.bits(0) >> spare_bits;
  }
  return static_cast<std::int64_t>(total);
}

std::int64_t hash_of_all(const Examples& examples, Range own, Range samples, std::int64_t block) {
  std::vector<double> values;
  std::uint64_t shared = 0;
  for (const Examples::Field& field : examples.fields()) {
    if (!field.is_shared) continue;
    read_values(field, {0, 1}, values);
    shared = hash_of_row(shared, values, 0);
  }
  const Range held = intersect(own, samples);
  std::uint64_t total = 0;
  std::vector<std::uint64_t> hashes;
  for (std::int64_t first = held.begin - own.begin, end = held.end - own.begin; first < end; first += block) {
    const Range part{first, std::min(end, first + block)};
    hashes.assign(static_cast<std::size_t>(part.size()), shared);
    for (const Examples::Field& field : examples.fields()) {
      const Symbol numbered = numbered_by(examples, field);
      if (field.is_shared || numbered == Symbol::samples) continue;
      const Range rows{examples.rows_in(part.begin, field.symbol).begin,
                       examples.rows_in(part.end - 1, field.symbol).end};
      read_values(field, rows, values);
      const bool has_origin = field.role == Examples::Field::labels || field.role == Examples::Field::input;
      const std::int64_t size = field.row_size();
      for (std::int64_t sample = part.begin; sample < part.end; ++sample) {
        const Range row = examples.rows_in(sample, field.symbol);
        const std::int64_t first_node = numbered == Symbol::nodes ? examples.rows_in(sample, Symbol::nodes).begin : 0;
        std::uint64_t& hash = hashes[static_cast<std::size_t>(sample - part.begin)];
        hash = hash_of_row(
            hash, {values.data() + (row.begin - rows.begin) * size, static_cast<std::size_t>(row.size() * size)},
            static_cast<double>((has_origin ? field.rows.origin() : 0) + first_node));
      }
    }
    for (std::int64_t sample = own.begin + part.begin; const std::uint64_t hash : hashes)
      total += RandomStream(static_cast<std::int64_t>(hash), RandomStream::Use::noise, sample++).bits(0);
  }
  return static_cast<std::int64_t>(total % std::uint64_t{digest_modulus});
}

}  // namespace neurtran
