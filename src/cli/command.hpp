// What the commands of the program have in common.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "neurtran/neurtran.hpp"

namespace neurtran::cli {

/// A mistake in the command line, for which the exit status is 2.
struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

std::string text_of(const auto&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

/// In brackets. An extent of -1 shows as `free`.
std::string shape_text(const std::vector<std::int64_t>& shape, const std::string& free = "?");

const char* name_of(DataType type);

struct Option {
  const char* name;
  const char* value;  ///< What the help calls it; null for a switch.
  const char* help;
  bool repeats = false;
};

/// Whether two names are equal in any letter case.
bool is_same_name(std::string_view a, std::string_view b);

struct Arguments {
  [[nodiscard]] bool has(const std::string& option) const { return options.contains(option); }
  [[nodiscard]] std::string text(const std::string& option, const std::string& otherwise = {}) const;
  [[nodiscard]] std::optional<double> real(const std::string& option) const;
  [[nodiscard]] std::vector<double> reals(const std::string& option) const;
  [[nodiscard]] std::optional<std::int64_t> integer(const std::string& option, std::int64_t least) const;

  /// It is empty if the option is left out.
  [[nodiscard]] std::vector<std::vector<std::int64_t>> shapes(const std::string& option) const;

  /// From --dtype, --device, --tf32, --bfloat16 and --seed.
  [[nodiscard]] NetworkOptions network_options() const;

  /// With those and the loading options.
  [[nodiscard]] Network load(const std::string& path) const;

  /// Those of --weights, if that is given.
  void load_weights(Network& network) const;

  std::vector<std::string> operands;
  std::map<std::string, std::string> options;
  std::vector<std::pair<std::string, std::string>> repeated;  ///< It has the options that may repeat, in their order.
};

struct Command {
  const char* name;
  const char* purpose;
  const char* operands;
  std::size_t fewest_operands;
  bool takes_more;
  const char* details;
  std::vector<Option> options;
  int (*run)(const Arguments&);
};

/// `options`, followed by those that say how every command loads its model.
std::vector<Option> with_loading_options(std::vector<Option> options);

inline constexpr Option device_option{"device", "NAME", "cpu (the default), cuda or opencl, perhaps with :INDEX"};
inline constexpr Option tf32_option{"tf32", nullptr, "on CUDA, round the factors of products to TF32"};
inline constexpr Option bfloat16_option{"bfloat16", nullptr, "on CUDA, round the factors of products to bfloat16"};
inline constexpr Option threads_option{"threads", "N", "use at most N threads"};

Command inspect_command();
Command predict_command();
Command train_command();
Command evaluate_command();
Command convert_command();
Command bench_command();

}  // namespace neurtran::cli
