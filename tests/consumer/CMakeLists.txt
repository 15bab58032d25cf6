# A separate project, in the one language that LANGUAGE names, which uses an installed neurtran.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES ${LANGUAGE})

find_package(neurtran 0.1 REQUIRED)  # A project that was written for an earlier version.
find_package(neurtran 0.2 REQUIRED)
add_executable(consumer ${SOURCE})
target_link_libraries(consumer PRIVATE ${LIBRARY})
