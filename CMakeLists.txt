cmake_minimum_required(VERSION 3.22)
project(
  neurtran
  VERSION 0.1.0
  DESCRIPTION "Neural networks for Fortran scientific codes"
  LANGUAGES C CXX)

option(NEURTRAN_FORTRAN "Build the Fortran module" ON)
option(NEURTRAN_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(NEURTRAN_TESTS "Build the tests, which need GoogleTest" OFF)
option(NEURTRAN_BENCHMARKS "Build the benchmarks, which need oneDNN 3" OFF)
option(NEURTRAN_WARNINGS_AS_ERRORS "Treat the compilers' warnings as errors" OFF)
set(NEURTRAN_SANITIZE "" CACHE STRING "Sanitizers for the C and C++ code, such as address,undefined")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()
if(NEURTRAN_FORTRAN)
  enable_language(Fortran)
endif()

include(GNUInstallDirs)
include(cmake/compiler_options.cmake)

add_subdirectory(src)
if(NEURTRAN_FORTRAN)
  add_subdirectory(fortran)
endif()
if(NEURTRAN_EXAMPLES AND NEURTRAN_FORTRAN)
  add_subdirectory(examples)
endif()
if(NEURTRAN_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(NEURTRAN_BENCHMARKS)
  add_subdirectory(bench)
endif()
include(cmake/install.cmake)
