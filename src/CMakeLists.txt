find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(hwy 1.0.3 CONFIG REQUIRED)
find_package(Boost 1.75 CONFIG REQUIRED)
find_package(HDF5 1.10.5 REQUIRED COMPONENTS C)
# libzip's own CMake package fails on Debian unless its programs are installed too.
find_path(ZIP_INCLUDE_DIR zip.h REQUIRED)
find_library(ZIP_LIBRARY zip REQUIRED)
include(${PROJECT_SOURCE_DIR}/cmake/netcdf.cmake)

# The core is all of this folder but the program, the libraries for MPI and the plug-ins. The slowest files come first,
# so that a parallel build ends evenly.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
list(FILTER sources EXCLUDE REGEX "^(cli|mpi|gpu/cuda|gpu/opencl)/|(^|/)[.]")
set(largest_kernels cpu/pool/small_window_forward.cpp
                    cpu/pool/small_window_backward.cpp cpu/pool/shuffled_strips.cpp cpu/pool/plain_strips.cpp
                    cpu/pool/line_loops.cpp cpu/pool/max_gather_loops.cpp cpu/pool/pixelwise_loops.cpp)
list(PREPEND sources ${largest_kernels} cpu/pool/sweep.cpp cpu/product/product.cpp)
list(REMOVE_DUPLICATES sources)

# Optimising these with every access instrumented takes many minutes.
if(NEURTRAN_SANITIZE)
  set_source_files_properties(${largest_kernels} PROPERTIES COMPILE_OPTIONS "-O0;-fno-sanitize-address-use-after-scope")
endif()

# The tests link these objects, to reach what the shared library hides.
add_library(neurtran_core OBJECT ${sources})
join_sources(neurtran_core cpu)  # Highway includes each kernel file again.
includes_boost_json(io/json.cpp)
target_include_directories(neurtran_core PUBLIC ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(neurtran_core SYSTEM PRIVATE ${ZIP_INCLUDE_DIR} ${NETCDF_INCLUDE_DIR})
target_link_libraries(neurtran_core PUBLIC OpenMP::OpenMP_CXX hwy::hwy Boost::headers HDF5::HDF5 ${NETCDF_LIBRARY} ${ZIP_LIBRARY} ${CMAKE_DL_LIBS})
set_target_properties(neurtran_core PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)

# Kernels are built for the baseline and for these instruction sets, and chosen at run time. Highway's other sets
# add nothing for float32 and float64, or have vectors of unknown length, which cannot form register tiles.
set(instruction_sets HWY_AVX3|HWY_AVX2|HWY_SSE4|HWY_NEON|HWY_EMU128|HWY_SCALAR|HWY_BASELINE_TARGETS)
if(NEURTRAN_SANITIZE)  # There each set takes minutes to build and to test.
  string(REPLACE |HWY_SSE4 "" instruction_sets ${instruction_sets})
endif()
target_compile_definitions(neurtran_core PUBLIC "HWY_DISABLED_TARGETS=(~(${instruction_sets}))")

add_library(neurtran SHARED $<TARGET_OBJECTS:neurtran_core>)
add_library(neurtran::neurtran ALIAS neurtran)
target_link_libraries(neurtran PRIVATE OpenMP::OpenMP_CXX hwy::hwy HDF5::HDF5 ${NETCDF_LIBRARY} ${ZIP_LIBRARY} ${CMAKE_DL_LIBS})
target_include_directories(neurtran PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
# A project in C or Fortran alone has no C++ compiler to ask about its standard.
target_compile_features(neurtran INTERFACE $<$<BOOL:$<CXX_COMPILER_ID>>:cxx_std_20>)
if(NOT SKBUILD)  # A wheel cannot hold the links that versions bring.
  set_target_properties(neurtran PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
endif()

add_subdirectory(gpu)
add_dependencies(neurtran neurtran_plugins)
set_source_files_properties(gpu/loader.cpp PROPERTIES COMPILE_DEFINITIONS NEURTRAN_PLUGIN_VERSION="${PROJECT_VERSION}")
