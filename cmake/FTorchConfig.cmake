# Offers neurtran's module ftorch under the names of FTorch's package. This file lies in LIBDIR/neurtran/ftorch/lib/cmake/FTorch.
include(${CMAKE_CURRENT_LIST_DIR}/../../../../../cmake/neurtran/neurtran-config.cmake)
if(NOT TARGET FTorch::ftorch)
  add_library(FTorch::ftorch INTERFACE IMPORTED)
  target_link_libraries(FTorch::ftorch INTERFACE neurtran::ftorch)
endif()
if(NOT FTorch_FIND_QUIETLY)
  message(STATUS "FTorch's calls are served by neurtran, from ${CMAKE_CURRENT_LIST_DIR}")
endif()
