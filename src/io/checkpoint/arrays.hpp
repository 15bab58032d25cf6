// The datasets of a checkpoint, which carry checksums.
#pragma once

#include <string>
#include <string_view>

#include "io/hdf5/hdf5.hpp"

namespace neurtran::io {

/// `attributes` go on the dataset. The array must outlive the image of the file.
void write_array(const hdf5::Object& group, std::string_view name, const ConstView& dense, Attributes attributes = {});

Array read_array(const hdf5::Object& group, const std::string& name, bool keeps_integers = false);

/// Removes an attribute that says what the others belong to, and gives its text.
std::string take_text(Attributes& attributes, const std::string& name);

}  // namespace neurtran::io
