find_package(GTest REQUIRED)
find_package(Python3 COMPONENTS Interpreter)
find_program(VALGRIND valgrind)
find_program(PKG_CONFIG pkg-config)
find_program(MAKE make)
find_program(FPM fpm)

# A test that cannot run here says so.
function(add_skipped_test name reason)
  add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -E echo "skipped: ${reason}")
  set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION "skipped")
endfunction()

# The tests themselves need no speed, and compile in half the time with less optimisation.
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-O1> "$<$<COMPILE_LANGUAGE:C,CXX>:-Wno-sign-compare;-Wno-sign-conversion>")
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-maybe-uninitialized>)  # Its guesses are wrong at that level.

add_library(test_support OBJECT support/gradients.cpp support/harness.cpp support/pooling_trials.cpp support/random_network.cpp support/reference.cpp)
target_include_directories(test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(test_support PUBLIC neurtran_core GTest::gtest_main)

add_library(operator_rows OBJECT ops/composite_rows.cpp ops/convolution_rows.cpp ops/fused_rows.cpp ops/loop_rows.cpp ops/operator_checks.cpp ops/operator_table.cpp)
target_link_libraries(operator_rows PUBLIC test_support)

file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} cpu/*_test.cpp ops/*_test.cpp)
add_executable(kernel_tests ${sources})
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*_test.cpp)
list(FILTER sources EXCLUDE REGEX "^(cpu|ops|gpu|mpi)/|/(allocation|saving)_test")
add_executable(unit_tests ${sources})
target_compile_definitions(unit_tests PRIVATE NEURTRAN_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
add_executable(allocation_tests runtime/allocation_test.cpp)
target_link_options(allocation_tests PRIVATE LINKER:--wrap=calloc,--wrap=_Znwm)

foreach(program kernel_tests unit_tests allocation_tests)
  target_link_libraries(${program} PRIVATE test_support neurtran_core)
endforeach()
target_link_libraries(kernel_tests PRIVATE operator_rows)
foreach(target test_support operator_rows kernel_tests unit_tests)
  join_sources(${target})
endforeach()

include(GoogleTest)
# discover(PROGRAM FILTER ENVIRONMENT [PROPERTY VALUE]...)
function(discover program filter environment)
  gtest_discover_tests(${program} TEST_FILTER ${filter} NO_PRETTY_VALUES DISCOVERY_TIMEOUT 60
                       PROPERTIES ENVIRONMENT ${environment} ${ARGN})
endfunction()

# Tests run side by side, and some with more threads than there are cores, where spinning starves the others.
set(damaged_files Checkpoint.NoChangedByteGivesAnotherNetwork)
discover(unit_tests -${damaged_files} OMP_WAIT_POLICY=passive)
discover(kernel_tests * OMP_WAIT_POLICY=passive)
discover(allocation_tests * OMP_WAIT_POLICY=passive)
discover(unit_tests ${damaged_files} LSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/io/hdf5_leaks.supp)

set(NEURTRAN_TEST_CACHE ${PROJECT_BINARY_DIR}/cache CACHE PATH "Where the tests keep compiled kernels; builds may share it")
configure_file(gpu/environment.cmake.in environment.cmake @ONLY)
set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES ${CMAKE_CURRENT_BINARY_DIR}/environment.cmake)
add_library(own_device OBJECT support/own_device.c)
target_include_directories(own_device PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(own_device PUBLIC ${CMAKE_DL_LIBS})
add_subdirectory(gpu)

# For a program that learns of its device from own_device.
function(needs_device test)
  set_property(TEST ${test} PROPERTY SKIP_RETURN_CODE 77)
endfunction()

add_executable(saving_tests io/saving_test.cpp)
target_link_options(saving_tests PRIVATE LINKER:--wrap=write,--wrap=fsync,--wrap=close,--wrap=rename)
target_link_libraries(saving_tests PRIVATE test_support neurtran_core)
discover(saving_tests * OMP_NUM_THREADS=1)

add_executable(fuzzer EXCLUDE_FROM_ALL fuzz/mutations.cpp fuzz/netcdf_text.cpp fuzz/readers.cpp)  # Only Clang can link it.
target_sources(fuzzer PRIVATE ../src/cli/command.cpp ../src/cli/constructors.cpp ../src/cli/layer_list.cpp)
target_include_directories(fuzzer PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(fuzzer SYSTEM PRIVATE ${ZIP_INCLUDE_DIR} ${NETCDF_INCLUDE_DIR})
target_link_libraries(fuzzer PRIVATE neurtran_core -fsanitize=fuzzer)

foreach(topic c_api c_training)
  add_executable(${topic}_test api/${topic}_test.c)
  target_link_libraries(${topic}_test PRIVATE neurtran m)
  add_test(NAME ${topic} COMMAND ${topic}_test)
endforeach()

add_executable(c_device_test api/c_device_test.c)
target_link_libraries(c_device_test PRIVATE own_device neurtran m)
add_test(NAME c_device COMMAND c_device_test)
needs_device(c_device)

# Files as h5py and onnx write them, through the C ABI.
execute_process(COMMAND ${Python3_EXECUTABLE} -c "import h5py, netCDF4, onnx, pytest" RESULT_VARIABLE python_status OUTPUT_QUIET ERROR_QUIET)
if(python_status EQUAL 0)
  add_executable(read_dataset io/read_dataset.cpp)
  target_link_libraries(read_dataset PRIVATE neurtran_core)
  set(environment NEURTRAN_LIBRARY=$<TARGET_FILE:neurtran> NEURTRAN_READ_DATASET=$<TARGET_FILE:read_dataset> PYTHONDONTWRITEBYTECODE=1)
  if(NEURTRAN_SANITIZE MATCHES address)
    # Python is not built with the sanitizer, so its run-time library must be loaded first, and Python's own leaks
    # ignored.
    foreach(library libasan.so libstdc++.so)
      execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=${library} OUTPUT_VARIABLE found OUTPUT_STRIP_TRAILING_WHITESPACE)
      string(APPEND preload "${found}:")
    endforeach()
    list(APPEND environment LD_PRELOAD=${preload} ASAN_OPTIONS=detect_leaks=0)
  endif()
  function(add_python_tests folder)
    file(GLOB files CONFIGURE_DEPENDS ${folder}/test_*.py)
    foreach(file IN LISTS files)
      string(REGEX REPLACE ".*/test_(.*)[.]py" "\\1" topic ${file})
      add_test(NAME ${topic} COMMAND ${Python3_EXECUTABLE} -m pytest -q -rs -p no:cacheprovider ${file})
      set_tests_properties(${topic} PROPERTIES ENVIRONMENT "${environment}")
    endforeach()
  endfunction()
  add_python_tests(io)
  add_python_tests(nn)
  if(NEURTRAN_PROGRAM)
    list(APPEND environment NEURTRAN_PROGRAM=$<TARGET_FILE:neurtran_program>)
    add_python_tests(cli)
    set_tests_properties(limits PROPERTIES SKIP_REGULAR_EXPRESSION "skipped in")
  endif()
  if(NEURTRAN_PYTHON)
    list(APPEND environment PYTHONPATH=${PROJECT_BINARY_DIR}/python NEURTRAN_EXAMPLES=${PROJECT_BINARY_DIR}/examples)
    add_python_tests(python)
  else()
    add_skipped_test(package "the Python package is not built")
  endif()
  add_subdirectory(manual)
  add_test(NAME graphs_on_a_device COMMAND ${Python3_EXECUTABLE} -m pytest -q -rs -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/gpu/test_graphs.py)
  set_tests_properties(graphs_on_a_device PROPERTIES ENVIRONMENT "${environment}" SKIP_REGULAR_EXPRESSION "2 skipped")
else()
  add_skipped_test(model_files "there is no Python with h5py, netCDF4, onnx and pytest")
  add_skipped_test(manual "there is no Python with h5py, netCDF4, onnx and pytest")
endif()

if(NEURTRAN_FORTRAN)
  add_subdirectory(fortran)
endif()

if(TARGET neurtran_mpi AND MPIEXEC_EXECUTABLE)
  add_subdirectory(mpi)
else()
  add_skipped_test(mpi "there is no MPI")
endif()

if(NEURTRAN_FORTRAN AND PKG_CONFIG AND MAKE AND NOT NEURTRAN_SANITIZE)
  add_test(NAME installed_package
           COMMAND ${CMAKE_COMMAND} -DBUILD=${PROJECT_BINARY_DIR} -DGENERATOR=${CMAKE_GENERATOR} -DLIBDIR=${CMAKE_INSTALL_LIBDIR}
                   -DCC=${CMAKE_C_COMPILER} -DCXX=${CMAKE_CXX_COMPILER} -DFC=${CMAKE_Fortran_COMPILER} "-DFFLAGS=${module_flags}"
                   -DWITH_MPI=$<TARGET_EXISTS:neurtran_fortran_mpi> -DMPICC=${MPI_C_COMPILER} -DMPIFC=${MPI_Fortran_COMPILER}
                   -DWITH_FTORCH=$<TARGET_EXISTS:neurtran_ftorch> -DPKG_CONFIG=${PKG_CONFIG} -DMAKE=${MAKE} -DFPM=${FPM} -P ${CMAKE_CURRENT_SOURCE_DIR}/consumer/check.cmake)
else()
  add_skipped_test(installed_package "it needs Fortran, pkg-config, make and a build without sanitizers")
endif()
