// Boost would export some of its classes from our library, where they could meet the host's own copy.
#include <boost/config.hpp>
#undef BOOST_SYMBOL_VISIBLE
#define BOOST_SYMBOL_VISIBLE

#include <algorithm>
#include <array>
#include <boost/json/src.hpp>
#include <cmath>
#include <limits>

#include "io/files.hpp"
#include "io/json.hpp"

namespace neurtran::io {
namespace {

constexpr std::size_t max_json_depth = 200;

struct Word {
  std::string_view spelling;
  double value;
};

constexpr std::array<Word, 3> python_words{{{"NaN", std::numeric_limits<double>::quiet_NaN()},
                                            {"Infinity", std::numeric_limits<double>::infinity()},
                                            {"-Infinity", -std::numeric_limits<double>::infinity()}}};

/// Boost.JSON 1.75 cannot read Python's words, so they become text.
std::string with_words_quoted(std::string_view text) {
  std::string result;
  result.reserve(text.size());
  for (bool in_text = false; !text.empty();) {
    const auto* word =
        std::ranges::find_if(python_words, [&](const Word& one) { return text.starts_with(one.spelling); });
    if (!in_text && word != python_words.end()) {
      result.append("\"").append(word->spelling).append("\"");
      text.remove_prefix(word->spelling.size());
      continue;
    }
    const std::string_view letters = text.substr(0, in_text && text[0] == '\\' ? 2 : 1);
    in_text = in_text != (text[0] == '"');
    result += letters;
    text.remove_prefix(letters.size());
  }
  return result;
}

}  // namespace

Json Json::parse(std::string_view text) {
  if (std::ssize(text) > max_json_bytes)
    unsupported("its JSON can have at most ", max_json_bytes, " bytes, but has ", text.size());
  boost::json::parse_options options;
  options.max_depth = max_json_depth;
  boost::system::error_code error;
  auto root =
      std::make_shared<const boost::json::value>(boost::json::parse(with_words_quoted(text), error, {}, options));
  if (error == boost::json::error::too_deep) unsupported("its JSON is nested more than ", max_json_depth, " deep");
  if (error) bad_file("its JSON is damaged (", error.message(), ")");
  return {std::move(root), "the document"};
}

bool Json::is_null() const { return !value_ || value_->is_null(); }
bool Json::is_flag() const { return value_ && value_->is_bool(); }
bool Json::is_number() const { return value_ && value_->is_number(); }
bool Json::is_text() const { return value_ && value_->is_string(); }
bool Json::is_list() const { return value_ && value_->is_array(); }
bool Json::is_object() const { return value_ && value_->is_object(); }

void Json::refuse(std::string_view wanted) const {
  if (is_null()) bad_file(Quoted{key_}, " is missing");
  bad_file(Quoted{key_}, " must be ", wanted);
}

Json Json::operator[](std::string_view key) const {
  const auto* member = is_object() ? value_->get_object().if_contains({key.data(), key.size()}) : nullptr;
  return {member == nullptr ? nullptr : std::shared_ptr<const boost::json::value>(value_, member), key};
}

bool Json::contains(std::string_view key) const { return (*this)[key].value_ != nullptr; }

std::vector<Json> Json::items() const {
  if (!is_list()) refuse("a list");
  std::vector<Json> items;
  for (const boost::json::value& item : value_->get_array()) items.push_back({{value_, &item}, key_});
  return items;
}

std::vector<Json> Json::members() const {
  if (!is_object()) refuse("an object");
  std::vector<Json> members;
  for (const auto& member : value_->get_object())
    members.push_back({{value_, &member.value()}, {member.key().data(), member.key().size()}});
  std::ranges::sort(members, {}, &Json::key_);
  return members;
}

std::string_view Json::text() const {
  if (!is_text()) refuse("text");
  return {value_->get_string().data(), value_->get_string().size()};
}

double Json::real() const {
  if (is_number()) return value_->to_number<double>();
  for (const Word& word : python_words) {
    if (is_text() && text() == word.spelling) return word.value;
  }
  refuse("a number");
}

std::int64_t Json::integer() const {
  if (value_ && value_->is_int64()) return value_->get_int64();
  if (!is_number() || std::abs(real()) > 1e15 || real() != std::trunc(real())) refuse("an integer");
  return static_cast<std::int64_t>(real());
}

bool Json::flag_or(bool fallback) const {
  if (is_null()) return fallback;
  if (is_number()) return real() != 0;
  if (!is_flag()) refuse("true or false");
  return value_->get_bool();
}

}  // namespace neurtran::io
