# A library of its own, so that serial programs link no MPI. A host that uses it links its MPI itself.
add_library(neurtran_mpi SHARED c_mpi.cpp communicator.cpp world.cpp)
add_library(neurtran::mpi ALIAS neurtran_mpi)
target_link_libraries(neurtran_mpi PUBLIC neurtran PRIVATE MPI::MPI_C)
target_compile_definitions(neurtran_mpi PRIVATE MPICH_SKIP_MPICXX OMPI_SKIP_MPICXX)
set_target_properties(
  neurtran_mpi
  PROPERTIES EXPORT_NAME mpi
             CXX_VISIBILITY_PRESET hidden
             VISIBILITY_INLINES_HIDDEN ON
             VERSION ${PROJECT_VERSION}
             SOVERSION ${PROJECT_VERSION_MAJOR})
