#include "cli/command.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

namespace neurtran::cli {
namespace {

template <class Number>
std::optional<Number> number_in(const Arguments& arguments, const std::string& option, const char* kind) {
  if (!arguments.has(option)) return std::nullopt;
  std::string text = arguments.text(option);
  std::ranges::replace_if(text, [](char letter) { return letter == 'd' || letter == 'D'; }, 'e');
  Number number{};
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || stop != text.data() + text.size() || !std::isfinite(number))
    throw UsageError(text_of("--", option, " must be ", kind, ", but is '", arguments.text(option), "'"));
  return number;
}

WeightOptions weight_options(const Arguments& arguments) {
  for (const char* option : {"weight-names", "weights-transposed", "ignore-weights"}) {
    if (arguments.has(option) && !arguments.has("weights")) throw UsageError(text_of("--", option, " needs --weights"));
  }
  WeightOptions options{.names = arguments.text("weight-names"), .ignore = arguments.text("ignore-weights")};
  if (!arguments.has("weights-transposed")) return options;
  const auto is = [&](const char* word) { return is_same_name(arguments.text("weights-transposed"), word); };
  if (!is("yes") && !is("no") && !is("true") && !is("false"))
    throw UsageError("--weights-transposed must be yes or no");
  options.transposed = is("yes") || is("true");
  return options;
}

}  // namespace

std::string shape_text(const std::vector<std::int64_t>& shape, const std::string& free) {
  std::string text;
  for (const std::int64_t extent : shape)
    text += text_of(text.empty() ? "" : ", ", extent < 0 ? free : text_of(extent));
  return text_of('(', text, ')');
}

const char* name_of(DataType type) {
  constexpr std::array names{"float32", "float64", "int32", "int64", "uint8", "int8", "float16", "bfloat16"};
  return names.at(static_cast<std::size_t>(type) - 1);
}

bool is_same_name(std::string_view a, std::string_view b) {
  const auto lower = [](char letter) { return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter; };
  return std::ranges::equal(a, b, {}, lower, lower);
}

std::string Arguments::text(const std::string& option, const std::string& otherwise) const {
  return has(option) ? options.at(option) : otherwise;
}

std::optional<double> Arguments::real(const std::string& option) const {
  return number_in<double>(*this, option, "a number");
}

std::vector<double> Arguments::reals(const std::string& option) const {
  std::string list = text(option);
  std::ranges::replace(list, ',', ' ');
  std::istringstream words(list);
  std::vector<double> numbers;
  for (std::string word; words >> word;)
    numbers.push_back(Arguments{{}, {{option, word}}, {}}.real(option).value_or(0));
  return numbers;
}

std::optional<std::int64_t> Arguments::integer(const std::string& option, std::int64_t least) const {
  const auto number = number_in<std::int64_t>(*this, option, "a whole number");
  if (number && *number < least) throw UsageError(text_of("--", option, " must be at least ", least));
  return number;
}

std::vector<std::vector<std::int64_t>> Arguments::shapes(const std::string& option) const {
  try {
    return parse_shapes(text(option));
  } catch (const Error& error) {
    throw UsageError(text_of("--", option, " takes a shape for each input: ", error.what()));
  }
}

std::vector<Option> with_loading_options(std::vector<Option> options) {
  options.insert(options.end(),
                 {{"dtype", "TYPE", "float32 or float64; by default the model's own"},
                  {"sample-axis", "N", "the axis of an ONNX model's first input that counts samples, from 0"},
                  {"input-shapes", "SHAPES", "for a model that declares none, as in '-1,40 -1,1'; -1 is free"},
                  {"random-inputs", nullptr, "make each draw of random numbers in a PyTorch model an input"},
                  {"weights", "FILE",
                   "take the weights in a state dictionary, or in a safetensors, .npz, NetCDF, HDF5 or Keras file"},
                  {"weight-names", "PAIRS", "the model's names and that file's, as in 'fc*.weight=w* fc*.bias=b*'"},
                  {"weights-transposed", "yes|no", "whether its matrices are the other way round than the model's"},
                  {"ignore-weights", "NAMES", "arrays that only that file, or only the model, may have"}});
  return options;
}

NetworkOptions Arguments::network_options() const {
  NetworkOptions chosen{
      .seed = integer("seed", 0), .device = text("device", "cpu"), .tf32 = has("tf32"), .bfloat16 = has("bfloat16")};
  for (const DataType type : {DataType::float32, DataType::float64}) {
    if (text("dtype") == name_of(type)) chosen.dtype = type;
  }
  if (has("dtype") && !chosen.dtype) throw UsageError("--dtype must be float32 or float64");
  return chosen;
}

Network Arguments::load(const std::string& path) const {
  NetworkOptions chosen = network_options();
  chosen.sample_axis = integer("sample-axis", -8);
  chosen.input_shapes = shapes("input-shapes");
  chosen.random_inputs = has("random-inputs");
  Network network = Network::load(path, chosen);
  load_weights(network);
  return network;
}

void Arguments::load_weights(Network& network) const {
  const WeightOptions pairing = weight_options(*this);
  if (has("weights")) network.load_weights(text("weights"), pairing);
}

}  // namespace neurtran::cli
