#include "cli/layer_list.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <filesystem>

#include "cli/constructors.hpp"

namespace neurtran::cli {
namespace {

constexpr std::string_view gaps = " \t\r\n";

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(gaps)));
  return text.substr(0, text.find_last_not_of(gaps) + 1);
}

/// The parts between the `separators` that stand outside all brackets and quotes. Where blanks separate, a closing
/// bracket does so too.
std::vector<std::string_view> parts_of(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> parts;
  std::string closers;
  std::size_t start = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (closers.ends_with(letter)) {
      closers.pop_back();
      if (!closers.empty() || letter != ')' || !separators.starts_with(' ')) continue;
      parts.push_back(trimmed(text.substr(start, at + 1 - start)));
      start = at + 1;
    } else if (closers.ends_with('"') || closers.ends_with('\'')) {
      continue;
    } else if (const std::size_t kind = std::string_view("([\"'").find(letter); kind != std::string_view::npos) {
      closers += std::string_view(")]\"'")[kind];
    } else if (letter == ')' || letter == ']') {
      throw UsageError(text_of("in '", text, "', a ", letter, " closes nothing"));
    } else if (closers.empty() && separators.find(letter) != std::string_view::npos) {
      parts.push_back(trimmed(text.substr(start, at - start)));
      start = at + 1;
    }
  }
  if (!closers.empty()) throw UsageError(text_of("in '", text, "', a ", closers.back(), " is missing"));
  parts.push_back(trimmed(text.substr(start)));
  return parts;
}

std::string_view unwrapped(std::string_view text, std::initializer_list<std::string_view> pairs) {
  const auto wraps = [&](std::string_view pair) {
    return text.size() > 1 && text.front() == pair[0] && text.back() == pair[1];
  };
  return std::ranges::any_of(pairs, wraps) ? text.substr(1, text.size() - 2) : text;
}

std::int64_t integer_in(std::string_view name, std::string_view value) {
  std::int64_t number = 0;
  const auto [stop, error] = std::from_chars(value.data(), value.data() + value.size(), number);
  if (error != std::errc() || stop != value.data() + value.size())
    throw UsageError(text_of(name, " must be a whole number, but is '", value, "'"));
  return number;
}

/// The value for each parameter, or nothing.
std::vector<std::string> values_for(const Constructor& constructor, std::string_view arguments) {
  const std::vector<Parameter>& parameters = constructor.parameters;
  std::vector<std::string> values(parameters.size());
  if (trimmed(arguments).empty()) return values;
  std::string names;
  for (const Parameter& parameter : parameters) names += text_of(names.empty() ? "" : ", ", parameter.name);
  bool has_keyword = false;
  for (std::size_t place = 0; const std::string_view argument : parts_of(arguments, ",")) {
    const std::vector<std::string_view> sides = parts_of(argument, "=");
    if (sides.size() == 2) {
      const auto is_meant = [&](const Parameter& parameter) { return is_same_name(parameter.name, sides[0]); };
      place = static_cast<std::size_t>(std::ranges::find_if(parameters, is_meant) - parameters.begin());
    } else if (has_keyword) {
      throw UsageError(text_of("'", argument, "' follows an argument with a name, so it needs one too"));
    }
    has_keyword = sides.size() == 2;
    if (place >= parameters.size()) throw UsageError(text_of("it takes ", names, ", but got '", argument, "'"));
    if (!values[place].empty()) throw UsageError(text_of(parameters[place].name, " is given twice"));
    values[place] = has_keyword ? sides[1] : argument;
    if (values[place].empty()) throw UsageError(text_of(parameters[place].name, " is empty"));
    ++place;
  }
  return values;
}

/// The library reads numbers, lists and truth values from the text of an attribute.
void set(Layer& layer, const Parameter& parameter, std::string value, std::size_t rank) {
  using Form = Parameter::Form;
  if (parameter.form == Form::mode) {
    layer.op_type.replace(layer.op_type.find("{mode}"), std::string_view("{mode}").size(), value);
  } else if (parameter.form == Form::kernel && rank > 0 && value.find_first_of(", ") == std::string::npos) {
    layer.set(parameter.attribute, std::vector(rank, integer_in(parameter.name, value)));
  } else if (parameter.form == Form::padding && std::isalpha(static_cast<unsigned char>(value[0])) != 0) {
    layer.set("padding", std::move(value));
  } else if (parameter.form == Form::axis) {
    layer.set(parameter.attribute, detail::batch_axis(integer_in(parameter.name, value)));
  } else if (parameter.form == Form::axis_count) {
    layer.set(parameter.attribute, detail::first_of_last(integer_in(parameter.name, value)));
  } else {
    layer.set(parameter.attribute, text_of(parameter.prefix, value));
  }
}

Layer layer_from(const Constructor& constructor, std::string_view arguments, const DataShapes& shapes) {
  Layer layer{std::string(constructor.layer)};
  for (const auto& [attribute, value] : constructor.attributes) layer.set(attribute, std::string(value));
  const std::vector<Parameter>& parameters = constructor.parameters;
  const std::vector<std::string> values = values_for(constructor, arguments);
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const Parameter& parameter = parameters[i];
    std::string_view value = values[i].empty() ? parameter.otherwise : values[i];
    if (value.empty() && !parameter.otherwise_like.empty())
      value = values[static_cast<std::size_t>(
          std::ranges::find(parameters, parameter.otherwise_like, &Parameter::name) - parameters.begin())];
    if (value.empty() && parameter.is_needed) throw UsageError(text_of("it needs ", parameter.name));
    if (value.empty()) continue;
    const bool is_count = parameter.name != "name" && is_same_name(value, "outputs");
    set(layer, parameter,
        is_count ? text_of(shapes.outputs()) : std::string(unwrapped(value, {"\"\"", "''", "()", "[]"})),
        constructor.rank);
  }
  return layer;
}

}  // namespace

bool is_layer_list(const std::string& operand) {
  std::error_code error;
  const std::size_t bracket = operand.find('(');
  return bracket != std::string::npos && operand.find_first_of("/.") > bracket &&
         !std::filesystem::exists(operand, error);
}

std::vector<Layer> layers_in(const std::string& text, const DataShapes& shapes) {
  const std::vector<Constructor> known = constructors();
  std::vector<std::string> calls;
  for (const std::string_view part : parts_of(trimmed(unwrapped(trimmed(text), {"[]"})), " \t\r\n,;")) {
    if (part.starts_with('(') && !calls.empty()) {
      calls.back() += part;
    } else if (!part.empty()) {
      calls.emplace_back(part);
    }
  }
  std::vector<Layer> layers;
  for (const std::string_view call : calls) {
    const std::string_view name = call.substr(0, call.find('('));
    const auto constructor =
        std::ranges::find_if(known, [&](const Constructor& one) { return is_same_name(one.name, name); });
    if (constructor == known.end())
      throw UsageError(text_of("there is no layer '", name, "'; docs/layer_reference.md lists them"));
    const std::string_view arguments = call.substr(name.size());
    if (layers.empty() && constructor->layer != "Input") layers.push_back(input(shapes.input()));
    try {
      layers.push_back(layer_from(*constructor, unwrapped(arguments, {"()"}), shapes));
    } catch (const UsageError& error) {
      throw UsageError(text_of("in '", call, "', ", error.what()));
    }
  }
  return layers;
}

}  // namespace neurtran::cli
