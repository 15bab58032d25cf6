# A separate project, in the one language that LANGUAGE names, which uses an installed neurtran.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES ${LANGUAGE})

add_executable(consumer ${SOURCE})
target_link_libraries(consumer PRIVATE ${LIBRARY})
if(LIBRARY STREQUAL FTorch::ftorch)
  find_package(FTorch 1.0 REQUIRED)
  return()
endif()

find_package(neurtran 0.1 REQUIRED)  # A project that was written for an earlier version.
find_package(neurtran 0.2 REQUIRED)
find_package(FTorch QUIET PATHS ${CMAKE_PREFIX_PATH} NO_DEFAULT_PATH)
if(FTorch_FOUND)
  message(FATAL_ERROR "neurtran's prefix would shadow FTorch")
endif()
