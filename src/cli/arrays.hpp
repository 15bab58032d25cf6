// From the operands of a command to the arrays of a network.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "cli/command.hpp"

namespace neurtran::cli {

/// An operand of the form [NAME=]FILE[:PART], in which FILE may be a pattern.
struct FileOperand {
  [[nodiscard]] bool is_pattern() const;
  [[nodiscard]] std::vector<std::filesystem::path> files() const;
  [[nodiscard]] ArrayFormat format() const;

  std::size_t index;  ///< Of the network's input or output.
  std::filesystem::path path;
  std::string part;
  TableOptions table;  ///< It has what the command's options say of this file.
};

/// For a text without NAME=.
FileOperand place_in(const std::string& text, const Arguments& arguments);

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

/// Those of the variables at a place, without their files and groups.
std::vector<std::string> variable_names(const FileOperand& place);

/// Those of the columns or the variables that an array was trained on.
std::vector<std::string> remembered_names(const Outline::Array& array);

/// The columns of a table come in the order that `wanted` knows, and its rows get the shape of a sample.
OwnedArray read_for(const FileOperand& place, const Outline::Array& wanted);

/// There is none for a table, a NumPy array, or a file whose variable is not known.
std::optional<Dataset> dataset_at(const FileOperand& place, const Outline::Array& wanted, const Arguments& arguments,
                                  bool is_input);

/// For an array without a declared shape, only the call can tell.
inline bool has_plain_samples(const Outline::Array& array) {
  return !array.shape || (array.sample_axis == 0 && array.counts == "samples");
}

/// Zeros for every output that `network` gives for `x`.
std::vector<OwnedArray> outputs_for(const Network& network, std::span<const ConstView> x);

template <class AnyView>
std::vector<AnyView> views_of(std::vector<OwnedArray>& arrays) {
  std::vector<AnyView> views;
  for (OwnedArray& array : arrays) views.push_back(array.view());
  return views;
}

}  // namespace neurtran::cli
