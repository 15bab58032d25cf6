// The part of a checkpoint that a compiled network has.
#pragma once

#include <memory>

#include "io/hdf5/hdf5.hpp"
#include "train/trainer.hpp"

namespace neurtran::io {

void write_trainer(const hdf5::Object& root, const Trainer& trainer);

/// `header` holds the attributes of `root`.
std::unique_ptr<Trainer> read_trainer(const hdf5::Object& root, const Attributes& header, const Model& model);

}  // namespace neurtran::io
