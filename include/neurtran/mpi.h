/// Work over MPI, from the library `neurtran::mpi`. <neurtran/mpi.hpp> gives the contract.
#ifndef NEURTRAN_MPI_H
#define NEURTRAN_MPI_H

#include <mpi.h>

#include "neurtran/neurtran.h"

#ifdef __cplusplus
extern "C" {
#endif

/// `neurtran_network_distribute`, over a duplicate of `ranks`.
NEURTRAN_API neurtran_status neurtran_network_distribute_mpi(neurtran_network network, MPI_Comm ranks);

/// The same for a communicator as Fortran holds it.
NEURTRAN_API neurtran_status neurtran_network_distribute_mpi_fortran(neurtran_network network, int64_t ranks);

/// The same two for `neurtran_network_decompose`.
NEURTRAN_API neurtran_status neurtran_network_decompose_mpi(neurtran_network network, MPI_Comm ranks,
                                                            const neurtran_subdomain* own);
NEURTRAN_API neurtran_status neurtran_network_decompose_mpi_fortran(neurtran_network network, int64_t ranks,
                                                                    const neurtran_subdomain* own);

#ifdef __cplusplus
}
#endif

#endif
