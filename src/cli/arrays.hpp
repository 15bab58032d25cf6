// From the operands of a command to the arrays of a network.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "cli/command.hpp"

namespace neurtran::cli {

/// An operand of the form [NAME=]FILE[:PART].
struct FileOperand {
  std::size_t index;  ///< Of the network's input or output.
  std::filesystem::path path;
  std::string part;
  TableOptions table;  ///< It has what the command's options say of this file.
};

/// `options`, and those that say how to read the files.
std::vector<Option> with_reading_options(std::vector<Option> options);

/// Gives the operands in the order of `arrays`. One without NAME= goes to the array that is called like its variable
/// or its columns, or that was trained on those. The others take the places that are left.
std::vector<FileOperand> places_in(std::span<const std::string> operands, const std::vector<Outline::Array>& arrays,
                                   const Arguments& arguments, bool are_read = true);

/// Those of all the inputs, which follow the model, and then of some of the outputs.
std::pair<std::vector<FileOperand>, std::vector<FileOperand>> inputs_and_outputs(const Arguments& arguments,
                                                                                 const Outline& outline,
                                                                                 bool reads_outputs);

/// The name of the variable at a place, without its groups.
std::string variable_name(const FileOperand& place);

/// The columns of a table come in the order that `wanted` knows, and its rows get the shape of a sample.
OwnedArray read_for(const FileOperand& place, const Outline::Array& wanted);

/// Zeros for every output that `network` gives for `x`.
std::vector<OwnedArray> outputs_for(const Network& network, std::span<const ConstView> x);

template <class AnyView>
std::vector<AnyView> views_of(std::vector<OwnedArray>& arrays) {
  std::vector<AnyView> views;
  for (OwnedArray& array : arrays) views.push_back(array.view());
  return views;
}

}  // namespace neurtran::cli
