#include "io/data/table_columns.hpp"

#include <algorithm>
#include <charconv>
#include <numeric>
#include <optional>
#include <span>

#include "base/attributes.hpp"
#include "base/error.hpp"

namespace neurtran::io::table {
namespace {

using Columns = std::vector<std::size_t>;

template <class Names>
Text list_of(const Names& names) {
  constexpr std::size_t most = 30;
  Text text;
  for (std::size_t i = 0; i < std::min(most, names.size()); ++i) text << (i == 0 ? "" : ", ") << Quoted{names[i]};
  return text << (names.size() > most ? " and more" : "");
}

/// The positions of a name. Letter case matters only where it tells two names apart, as in "t" and "T".
Columns positions_of(std::string_view name, const Cells& names) {
  Columns exact;
  Columns alike;
  for (std::size_t i = 0; i < names.size() && !name.empty(); ++i) {
    if (names[i].size() == name.size() && is_one_of(names[i], {name})) (names[i] == name ? exact : alike).push_back(i);
  }
  return exact.empty() ? alike : exact;
}

/// Cuts a choice at its commas. A name in quotes keeps them, since it is then never a number or a range.
Cells parts_of(std::string_view choice) {
  Cells parts;
  for (std::size_t at = 0; at < choice.size();) {
    const std::size_t from = choice[at] == '"' ? std::min(choice.size(), choice.find('"', at + 1)) : at;
    const std::size_t end = std::min(choice.size(), choice.find(',', from));
    parts.push_back(trimmed(choice.substr(at, end - at)));
    at = end + 1;
  }
  return parts;
}

std::string_view unquoted(std::string_view part) {
  return part.size() > 1 && part.front() == '"' && part.back() == '"' ? part.substr(1, part.size() - 2) : part;
}

/// Resolves a choice by the names of the columns, by their numbers, or by both.
struct Resolver {
  [[nodiscard]] std::optional<std::size_t> column(std::string_view word) const {
    const Columns named = takes_names ? positions_of(unquoted(word), names) : Columns{};
    if (named.size() > 1) invalid("it has several columns ", Quoted{word}, "; choose one by its number");
    if (!named.empty()) return named[0];
    std::size_t number = 0;
    const char* const end = word.data() + word.size();
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): it gets the end.
    if (takes_numbers && std::from_chars(word.data(), end, number).ptr == end && number >= 1 && number <= width)
      return number - 1;
    if (!takes_names || !takes_numbers) return std::nullopt;
    invalid("it has no column ", Quoted{word}, "; its columns are 1 to ", width, names.empty() ? "" : ", or ",
            list_of(names));
  }

  [[nodiscard]] std::optional<Columns> columns(std::string_view choice) const {
    Columns all;
    for (const std::string_view part : parts_of(choice)) {
      const bool is_name = part != unquoted(part) || (takes_names && !positions_of(part, names).empty());
      const std::size_t dash = is_name ? not_found : part.find('-');
      const std::optional<std::size_t> first = column(part.substr(0, dash));
      const std::optional<std::size_t> last = dash == not_found ? first : column(part.substr(dash + 1));
      if (!first || !last) return std::nullopt;
      if (*last < *first) invalid("the columns ", Quoted{part}, " must run from left to right");
      for (std::size_t one = *first; one <= *last; ++one) all.push_back(one);
    }
    return all;
  }

  const Cells& names;
  std::size_t width;
  bool takes_names;
  bool takes_numbers;
};

/// The position of each of the `wanted` names, if each has one of its own.
std::optional<Columns> find_all(std::span<const std::string> wanted, const Cells& names) {
  Columns found(wanted.size());
  std::iota(found.begin(), found.end(), std::size_t{0});
  if (std::ranges::equal(wanted, names)) return found;
  std::vector<bool> is_taken(names.size());
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    const Columns positions = positions_of(wanted[i], names);
    if (positions.size() != 1 || is_taken[positions[0]]) return std::nullopt;
    is_taken[found[i] = positions[0]] = true;
  }
  return found;
}

/// Puts `chosen` into the order of the `wanted` names.
Columns in_wanted_order(const Columns& chosen, const Cells& names, std::span<const std::string> wanted,
                        bool may_leave_out, bool may_rename) {
  Cells found;
  for (const std::size_t column : chosen) found.push_back(names[column]);
  if (std::optional<Columns> order = find_all(wanted, found);
      order && (may_leave_out || found.size() == wanted.size())) {
    for (std::size_t& position : *order) position = chosen[position];
    return *order;
  }
  // A user who names other columns says what stands for what, unless that moves a name which the network knows.
  for (std::size_t i = 0; may_rename && i < wanted.size(); ++i) {
    const Columns positions = positions_of(wanted[i], found);
    may_rename = positions.empty() || std::ranges::count(positions, i) > 0;
  }
  if (may_rename) return chosen;
  invalid("the model was trained on the columns ", list_of(wanted), ", but these are ", list_of(found),
          "; choose columns by name, as in FILE:t,q, or add --by-place to take them as they come");
}

}  // namespace

std::vector<std::string> expected_names(std::string_view choice, const TableOptions& options) {
  std::vector<std::string> names;
  for (const std::string_view part : parts_of(choice)) names.emplace_back(unquoted(part));
  const auto could_be_numbers = [](const std::string& name) {
    return name.size() < 3 ? name.find_first_not_of("0123456789") == not_found
                           : name.find('-') != not_found && name.find_first_not_of("0123456789-") == not_found;
  };
  return std::ranges::all_of(names, could_be_numbers) ? options.columns : names;
}

std::vector<std::size_t> choose_columns(const Cells& names, std::size_t width, std::string_view choice,
                                        const TableOptions& options) {
  Columns chosen;
  std::optional<Columns> by_number;
  if (choice.empty()) {
    for (std::size_t column = 0; column < width; ++column) {
      if (!chosen.empty() || names.empty() || !names[column].empty()) chosen.push_back(column);
    }
  } else {
    by_number = Resolver{names, width, false, true}.columns(choice);
    const auto by_name =
        by_number && options.by_place ? by_number : Resolver{names, width, true, false}.columns(choice);
    if (by_name && by_number && *by_name != *by_number) {
      invalid(Quoted{choice}, " could be the names of columns or their numbers; put each name in double quotes, ",
              "or add --by-place for numbers");
    }
    chosen = by_name     ? *by_name
             : by_number ? *by_number
                         : Resolver{names, width, true, true}.columns(choice).value_or(Columns{});
  }
  if (chosen.empty()) invalid("it has no column to read");
  if (names.empty() || options.columns.empty() || options.by_place) return chosen;
  return in_wanted_order(chosen, names, options.columns, choice.empty(), !choice.empty() && !by_number);
}

}  // namespace neurtran::io::table
