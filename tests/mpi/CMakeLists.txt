# Open MPI's settings for a test machine: as root, with more ranks than cores, on this host alone. Other MPIs ignore
# them. MPI leaks by design, so the leak check of the sanitizers is off.
set(python_environment ${environment})
set(environment
    OMPI_ALLOW_RUN_AS_ROOT=1
    OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
    OMPI_MCA_rmaps_base_oversubscribe=1
    PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
    OMPI_MCA_hwloc_base_binding_policy=none
    OMPI_MCA_mpi_yield_when_idle=1
    OMPI_MCA_pml=ob1
    OMPI_MCA_btl=self,vader
    OMPI_MCA_btl_vader_single_copy_mechanism=none
    OMP_NUM_THREADS=1
    ASAN_OPTIONS=detect_leaks=0)

# add_mpi_test(NAME PROGRAM RANKS...). A hang is a failure.
function(add_mpi_test name program)
  foreach(ranks IN LISTS ARGN)
    set(folder ${CMAKE_CURRENT_BINARY_DIR}/${name}_on_${ranks})
    file(MAKE_DIRECTORY ${folder})
    add_test(NAME mpi.${name}_on_${ranks} WORKING_DIRECTORY ${folder}
             COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks} ${MPIEXEC_PREFLAGS} $<TARGET_FILE:${program}>)
    # Ranks wait for each other by polling, so other tests on their cores slow them manyfold.
    set_tests_properties(mpi.${name}_on_${ranks} PROPERTIES ENVIRONMENT "${environment}" TIMEOUT 300 RUN_SERIAL ON)
  endforeach()
endfunction()

add_executable(mpi_c_test c_test.c)
add_executable(mpi_communicator_test communicator_test.cpp)
target_link_libraries(mpi_c_test PRIVATE neurtran::mpi MPI::MPI_C m)
target_link_libraries(mpi_communicator_test PRIVATE neurtran::mpi MPI::MPI_C GTest::gtest)
target_compile_definitions(mpi_communicator_test PRIVATE MPICH_SKIP_MPICXX OMPI_SKIP_MPICXX)
add_mpi_test(c mpi_c_test 2 4)
add_mpi_test(communicator mpi_communicator_test 2)

# It reaches into the core, so it cannot link the shared libraries.
add_executable(mpi_device_messages_test device_messages_test.cpp ../../src/mpi/communicator.cpp)
target_link_libraries(mpi_device_messages_test PRIVATE test_support neurtran_core MPI::MPI_C)
target_compile_definitions(mpi_device_messages_test PRIVATE MPICH_SKIP_MPICXX OMPI_SKIP_MPICXX)
put_plugins_beside(mpi_device_messages_test)
add_mpi_test(device_messages mpi_device_messages_test 3)
needs_device(mpi.device_messages_on_3)

if(python_status EQUAL 0)
  list(JOIN MPIEXEC_PREFLAGS " " flags)
  list(APPEND python_environment ${environment} "NEURTRAN_MPIEXEC=${MPIEXEC_EXECUTABLE} ${flags} ${MPIEXEC_NUMPROC_FLAG}")
  add_test(NAME mpi.mpirun COMMAND ${Python3_EXECUTABLE} -m pytest -q -rs -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/test_mpirun.py)
  set_tests_properties(mpi.mpirun PROPERTIES ENVIRONMENT "${python_environment}" RUN_SERIAL ON)
  if(NEURTRAN_SANITIZE)  # The sanitizer's dlopen does not see the program's own search path.
    set_property(TEST mpi.mpirun PROPERTY ENVIRONMENT_MODIFICATION LD_LIBRARY_PATH=path_list_prepend:$<TARGET_FILE_DIR:neurtran_mpi>)
  endif()
endif()

if(NOT TARGET neurtran_fortran_mpi)
  add_skipped_test(mpi.fortran "it needs Fortran, and an MPI with the module mpi_f08")
  return()
endif()

# add_mpi_fortran_test(NAME SOURCE [COMPILE OPTIONS...])
function(add_mpi_fortran_test name source)
  add_executable(mpi_${name}_test ../fortran/checks.f90 ${source})
  target_link_libraries(mpi_${name}_test PRIVATE neurtran::fortran_mpi MPI::MPI_Fortran)
  target_compile_options(mpi_${name}_test PRIVATE ${ARGN})
  set_target_properties(mpi_${name}_test PROPERTIES Fortran_MODULE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${name})
  add_mpi_test(${name} mpi_${name}_test 2 4)
endfunction()

add_mpi_fortran_test(joined joined_test.f90)
add_mpi_fortran_test(split split_test.f90)
if(CMAKE_Fortran_COMPILER_ID STREQUAL GNU)
  set(demanding_host -fdefault-real-8 -fdefault-double-8 -fdefault-integer-8 -ffpe-trap=invalid,zero,overflow)
endif()
add_mpi_fortran_test(errors errors_test.f90 ${demanding_host})

add_executable(mpi_devices_test ../fortran/checks.f90 ../fortran/own_device.f90 devices_test.f90)
target_link_libraries(mpi_devices_test PRIVATE neurtran::fortran_mpi MPI::MPI_Fortran own_device)
set_target_properties(mpi_devices_test PROPERTIES Fortran_MODULE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/devices)
add_mpi_test(devices mpi_devices_test 2)
needs_device(mpi.devices_on_2)

if(python_status EQUAL 0)
  add_mpi_fortran_test(manual ../manual/mpi_page.f90 -I${PROJECT_BINARY_DIR}/tests/manual/blocks)
  add_mpi_fortran_test(streaming streaming_test.f90)
  add_test(NAME mpi.samples COMMAND ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/../fortran/make_samples.py samples.h5)
  set_tests_properties(mpi.samples PROPERTIES FIXTURES_SETUP mpi_samples)
  set_tests_properties(mpi.streaming_on_2 mpi.streaming_on_4 PROPERTIES FIXTURES_REQUIRED mpi_samples)
else()
  add_skipped_test(mpi.streaming "there is no Python with h5py to write its file")
endif()
if(TARGET mpi_training)
  add_mpi_test(example mpi_training 4)
endif()
