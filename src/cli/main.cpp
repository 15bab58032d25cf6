// The program neurtran.
#include <algorithm>
#include <array>
#include <boost/program_options.hpp>
#include <iomanip>
#include <iostream>

#include "cli/command.hpp"

namespace neurtran::cli {
namespace {

namespace po = boost::program_options;

void show_commands(const std::vector<Command>& commands, std::ostream& stream) {
  stream << "Usage: neurtran COMMAND [ARGUMENT...]\n\nWorks on PyTorch, ONNX and Keras files, and on neurtran's "
            "checkpoints.\n\n";
  for (const Command& command : commands)
    stream << "  " << std::left << std::setw(9) << command.name << command.purpose << '\n';
  stream << R"(
Examples:
  neurtran inspect model.onnx
  neurtran predict model.onnx run.nc:state tendency.npy
  neurtran train model.onnx x.csv y.csv --epochs 20 --checkpoint trained.h5
  neurtran evaluate trained.h5 held.nc:state held.nc:tendency --plot skill.svg
  neurtran convert trained.h5 trained.onnx

'neurtran COMMAND --help' says more, and 'neurtran --version' gives the version.
The exit status is 0 on success, 1 after an error, 2 after a mistake in the
command line, and 128 plus the signal's number if training was stopped.
)";
}

int run(const Command& command, const std::vector<std::string>& words) {
  po::options_description shown("Options");
  for (const auto& [name, value, help, repeats] : command.options) {
    value == nullptr ? shown.add_options()(name, help)
                     : shown.add_options()(name, po::value<std::string>()->value_name(value), help);
  }
  shown.add_options()("quiet,q", "print no warnings and no progress")("help,h", "print this");
  constexpr int style = po::command_line_style::default_style & ~po::command_line_style::allow_guessing;
  Arguments arguments;
  for (const po::option& option : po::command_line_parser(words).options(shown).style(style).run().options) {
    const auto known = std::ranges::find(command.options, option.string_key, &Option::name);
    if (option.string_key.empty()) {
      arguments.operands.push_back(option.value.at(0));
    } else if (known != command.options.end() && known->repeats) {
      arguments.repeated.emplace_back(option.string_key, option.value.at(0));
    } else if (!arguments.options.try_emplace(option.string_key, option.value.empty() ? "" : option.value[0]).second) {
      throw UsageError(text_of("--", option.string_key, " is given twice"));
    }
  }
  if (arguments.has("help")) {
    std::cout << "Usage: neurtran " << command.name << ' ' << command.operands << " [OPTION...]\n\n"
              << command.purpose << ".\n\n"
              << shown << '\n'
              << command.details;
    return 0;
  }
  const std::size_t count = arguments.operands.size();
  if (count < command.fewest_operands || (count > command.fewest_operands && !command.takes_more))
    throw UsageError(text_of(command.name, " takes ", command.operands, ", but got ", count, " arguments"));
  if (arguments.has("quiet")) set_verbosity(Verbosity::silent);
  if (const auto threads = arguments.integer("threads", 1))
    set_num_threads(static_cast<int>(std::min<std::int64_t>(*threads, std::numeric_limits<int>::max())));
  return command.run(arguments);
}

/// The library's messages give advice in the terms of its calls. This says how to follow it with `command`.
void translate_advice(std::string message, const Command& command) {
  struct Advice {
    std::string_view phrase;
    std::string_view option;
    std::string_view words{};  // NOLINT(readability-redundant-member-init): by default, the phrase is that option.
  };
  constexpr auto table = std::to_array<Advice>({
      {"save the option input_shapes", "shape", "give the shapes with --shape"},
      {"the shapes of its inputs, so give those", "shape", "give the shapes with --shape"},
      {"Call freeze or unfreeze", "freeze", "use --freeze or --unfreeze"},
      {"predict_to_file needs", "like", "give the output a name that does not end in .nc"},
      {"option input_shapes", "input-shapes"},
      {"random_inputs", "random-inputs"},
      {"sample_axis", "sample-axis"},
      {"sample_dims", "sample-dims"},
      {"skip_missing", "skip-missing"},
      {"option loss_weights", "loss-weights"},
      {"option fill", "fill"},
      {"option origin", "origin"},
      {"option names", "weight-names"},
      {"option ignore", "ignore-weights"},
      {"option transposed", "weights-transposed"},
  });
  for (const auto& [phrase, option, words] : table) {
    const std::size_t place = message.find(phrase);
    if (place == std::string::npos || std::ranges::count(command.options, option, &Option::name) == 0) continue;
    message.erase(place, phrase.size());  // A later phrase may be a part of this one.
    std::cerr << "In this program, " << (words.empty() ? text_of(phrase, " is --", option) : std::string(words))
              << ".\n";
  }
}

int dispatch(const std::vector<std::string>& words) {
  const std::vector commands{inspect_command(),  predict_command(), train_command(),
                             evaluate_command(), convert_command(), bench_command()};
  if (words.empty() || words[0] == "--help" || words[0] == "-h" || words[0] == "help") {
    show_commands(commands, words.empty() ? std::cerr : std::cout);
    return words.empty() ? 2 : 0;
  }
  if (words[0] == "--version") {
    std::cout << "neurtran " NEURTRAN_VERSION "\n";
    return 0;
  }
  const auto command = std::ranges::find(commands, words[0], &Command::name);
  const auto refuse = [&](const auto& cause) {
    std::cerr << "neurtran: " << cause << "\nTry 'neurtran " << (command == commands.end() ? "" : words[0] + " ")
              << "--help'.\n";
    return 2;
  };
  if (command == commands.end()) return refuse(text_of("there is no command '", words[0], "'"));
  try {
    return run(*command, {words.begin() + 1, words.end()});
  } catch (const UsageError& error) {
    return refuse(error.what());
  } catch (const po::error& error) {
    return refuse(error.what());
  } catch (const Error& error) {
    std::cerr << text_of("neurtran: ", error.what(), '\n');  // In one piece, since several ranks may print it.
    translate_advice(error.what(), *command);
    return 1;
  }
}

}  // namespace
}  // namespace neurtran::cli

int main(int count, char** words) {
  try {
    const int status = neurtran::cli::dispatch({words + 1, words + count});
    if (std::cout.flush()) return status;
    std::cerr << "neurtran: cannot write to standard output\n";
  } catch (const std::bad_alloc&) {
    std::cerr << "neurtran: out of memory\n";
  } catch (const std::exception& error) {
    std::cerr << "neurtran: " << error.what() << '\n';
  }
  return 1;
}
