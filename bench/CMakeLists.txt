set(NEURTRAN_PEERS "" CACHE PATH "The prefix that holds oneDNN 3")
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_path(ONEDNN_INCLUDE_DIR oneapi/dnnl/dnnl.hpp HINTS ${NEURTRAN_PEERS}/include REQUIRED)

foreach(topic derivatives growth memory training)
  add_executable(${topic}_benchmark ${topic}.cpp)
  target_link_libraries(${topic}_benchmark PRIVATE neurtran)
endforeach()

if(TARGET neurtran_mpi)
  add_executable(ranks_benchmark ranks.cpp)
  target_link_libraries(ranks_benchmark PRIVATE neurtran::mpi MPI::MPI_C)
  target_compile_definitions(ranks_benchmark PRIVATE MPICH_SKIP_MPICXX OMPI_SKIP_MPICXX)
endif()

# pooling.py loads oneDNN and then this module, which so needs only oneDNN's headers.
add_library(pooling_benchmark MODULE floor.cpp pooling_sides.cpp pooling_onednn.cpp)
target_include_directories(pooling_benchmark SYSTEM PRIVATE ${ONEDNN_INCLUDE_DIR})
target_link_libraries(pooling_benchmark PRIVATE neurtran OpenMP::OpenMP_CXX)

add_executable(pooling_options_benchmark floor.cpp pooling_options.cpp)
target_link_libraries(pooling_options_benchmark PRIVATE neurtran OpenMP::OpenMP_CXX)

find_package(hwy CONFIG REQUIRED)
add_library(peak_benchmark MODULE peak.cpp)
target_include_directories(peak_benchmark PRIVATE .)
target_link_libraries(peak_benchmark PRIVATE hwy::hwy OpenMP::OpenMP_CXX)

if(NEURTRAN_FORTRAN)
  add_executable(column_benchmark column.f90 column_by_hand.f90)
  set_source_files_properties(column_by_hand.f90 PROPERTIES COMPILE_OPTIONS "-O3;-march=native")
  target_link_libraries(column_benchmark PRIVATE neurtran::fortran)
endif()
