/// Work over MPI, from the library `neurtran::mpi`.
#pragma once

#include <mpi.h>

#include <memory>

#include "neurtran/training.hpp"

namespace neurtran {

/// Returns a communicator for `Network::distribute` and `decompose`. Every rank of `ranks` must call this. The result
/// has its own duplicate of `ranks`, on which a failure of MPI is an `Error`. Each rank may destroy it at any time,
/// even after `MPI_Finalize`.
NEURTRAN_API std::shared_ptr<Communicator> mpi_communicator(MPI_Comm ranks);

}  // namespace neurtran
