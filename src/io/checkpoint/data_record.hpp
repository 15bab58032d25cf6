// The group /data of a checkpoint.
#pragma once

#include "io/hdf5/hdf5.hpp"
#include "train/data_record.hpp"

namespace neurtran::io {

/// The record must outlive the image of the file.
void write_record(const hdf5::Object& group, const DataRecord& record);

DataRecord read_record(const hdf5::Object& group, const Architecture& architecture);

}  // namespace neurtran::io
