/// Work over MPI, from the library `neurtran::mpi`. <neurtran/mpi.hpp> gives the contract.
#ifndef NEURTRAN_MPI_H
#define NEURTRAN_MPI_H

#include <mpi.h>

#include "neurtran/neurtran.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Calls `neurtran_network_distribute` with a duplicate of the MPI communicator `ranks`.
NEURTRAN_API neurtran_status neurtran_network_distribute_mpi(neurtran_network network, MPI_Comm ranks);

/// Calls `neurtran_network_distribute` with a duplicate of an MPI communicator, given by its Fortran handle.
NEURTRAN_API neurtran_status neurtran_network_distribute_mpi_fortran(neurtran_network network, int64_t ranks);

/// Calls `neurtran_network_decompose` with a duplicate of the MPI communicator `ranks`.
NEURTRAN_API neurtran_status neurtran_network_decompose_mpi(neurtran_network network, MPI_Comm ranks,
                                                            const neurtran_subdomain* own);

/// Calls `neurtran_network_decompose` with a duplicate of an MPI communicator, given by its Fortran handle.
NEURTRAN_API neurtran_status neurtran_network_decompose_mpi_fortran(neurtran_network network, int64_t ranks,
                                                                    const neurtran_subdomain* own);

#ifdef __cplusplus
}
#endif

#endif
