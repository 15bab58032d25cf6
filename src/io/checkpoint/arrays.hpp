// The datasets of a checkpoint, which carry checksums.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "io/hdf5/hdf5.hpp"

namespace neurtran::io {

/// `attributes` go on the dataset. The array must outlive the image of the file.
void write_array(const hdf5::Object& group, std::string_view name, const ConstView& dense, Attributes attributes = {});

Array read_array(const hdf5::Object& group, const std::string& name, bool keeps_integers = false);

/// HDF5 has no checksum for a large attribute. So each of those becomes a dataset, which `long_attributes` lists. The
/// attributes must outlive the image of the file.
void write_any_attributes(const hdf5::Object& group, const Attributes& attributes);

/// The reverse of that. It removes the names of those datasets from `children`.
Attributes read_any_attributes(const hdf5::Object& group, std::vector<std::string>& children);

/// Removes an attribute that says what the others belong to, and gives its text.
std::string take_text(Attributes& attributes, const std::string& name);

}  // namespace neurtran::io
