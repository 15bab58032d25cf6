# Each block of code in the manual becomes a file, which one of the programs here includes.
set(blocks ${CMAKE_CURRENT_BINARY_DIR}/blocks)
file(MAKE_DIRECTORY ${blocks})
file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pages})
execute_process(COMMAND ${Python3_EXECUTABLE} -B ${PROJECT_SOURCE_DIR}/tests/support/manual.py ${blocks} COMMAND_ERROR_IS_FATAL ANY)
include_directories(${blocks})

add_executable(manual_cpp cpp_pages.cpp)
target_link_libraries(manual_cpp PRIVATE neurtran GTest::gtest_main)

if(NEURTRAN_FORTRAN)
  find_package(OpenMP REQUIRED COMPONENTS Fortran)
  foreach(program coupling_page gpu_page layer_pages network_pages parameterisation_page pytorch_page readme_page scheme_page tutorial_page)
    add_executable(manual_${program} ../fortran/checks.f90 ${program}.f90)
    target_link_libraries(manual_${program} PRIVATE neurtran::fortran OpenMP::OpenMP_Fortran)
    set_target_properties(manual_${program} PROPERTIES Fortran_MODULE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${program})
  endforeach()
  target_sources(manual_gpu_page PRIVATE ../fortran/own_device.f90)
  target_link_libraries(manual_gpu_page PRIVATE own_device)
endif()

list(APPEND environment NEURTRAN_MANUAL=${CMAKE_CURRENT_BINARY_DIR} NEURTRAN_EXAMPLES=${PROJECT_BINARY_DIR}/examples OMP_WAIT_POLICY=passive)
add_python_tests(. manual)
