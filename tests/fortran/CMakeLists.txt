find_package(OpenMP REQUIRED COMPONENTS Fortran)
add_compile_options($<$<COMPILE_LANG_AND_ID:Fortran,IntelLLVM>:-fp-model=precise>)  # By default a NaN could pass a check.
add_custom_target(fortran_tests)  # All that the tests of this folder need.

# add_fortran_test(NAME SOURCE [COMPILE OPTIONS...])
function(add_fortran_test name source)
  add_executable(fortran_${name} checks.f90 ${source})
  target_link_libraries(fortran_${name} PRIVATE neurtran::fortran OpenMP::OpenMP_Fortran)
  add_dependencies(fortran_tests fortran_${name})
  target_compile_options(fortran_${name} PRIVATE ${ARGN})
  set_target_properties(fortran_${name} PROPERTIES Fortran_MODULE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${name})
  add_test(NAME fortran.${name} COMMAND fortran_${name} ${PROJECT_SOURCE_DIR} WORKING_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${name})
  set_tests_properties(fortran.${name} PROPERTIES ENVIRONMENT OMP_WAIT_POLICY=passive)
endfunction()

foreach(topic coupling derivatives expressions graphs network models cyclone pooling spatial errors handles stop optimizers races scalars torchscript)
  add_fortran_test(${topic} ${topic}_test.f90)
endforeach()
set_tests_properties(fortran.stop PROPERTIES PASS_REGULAR_EXPRESSION "neurtran: loading 'missing.h5': cannot open it")
target_compile_options(fortran_cyclone PRIVATE $<$<COMPILE_LANG_AND_ID:Fortran,IntelLLVM>:-heap-arrays>)  # Its expressions outgrow a stack.
set_tests_properties(fortran.cyclone PROPERTIES SKIP_REGULAR_EXPRESSION "skipped")
add_test(NAME fortran.all_recursive COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -P ${CMAKE_CURRENT_SOURCE_DIR}/all_recursive.cmake)

add_fortran_test(arrays "hosts.f90;arrays_test.F90")
if(NEURTRAN_SANITIZE)
  add_skipped_test(fortran.allocated_arrays "it needs glibc's malloc, which the sanitizers replace")
else()
  add_fortran_test(allocated_arrays "hosts.f90;allocated_arrays_test.f90")
endif()
add_fortran_test(copies "hosts.f90;copies_test.f90")

# add_compiling_test(NAME ARGUMENT WILL_FAIL) tries `neurtran_array(ARGUMENT)` on the compiler.
function(add_compiling_test name argument will_fail)
  separate_arguments(flags UNIX_COMMAND "${module_flags}")
  add_test(NAME fortran.${name} COMMAND ${CMAKE_Fortran_COMPILER} ${flags} -I${PROJECT_BINARY_DIR}/fortran/modules -DARGUMENT=${argument}
                                        -c ${CMAKE_CURRENT_SOURCE_DIR}/refused_array.F90 -o ${name}.o)
  set_tests_properties(fortran.${name} PROPERTIES WILL_FAIL ${will_fail})
endfunction()

add_compiling_test(a_section_compiles "x(::2)" OFF)
add_compiling_test(an_expression_is_refused "2*x" ON)
add_compiling_test(no_target_is_refused no_target ON)
if(NOT CMAKE_Fortran_COMPILER_ID STREQUAL GNU)
  add_compiling_test(a_vector_subscript_is_refused "x(deep)" ON)
endif()

if(TARGET neurtran_ftorch)
  add_fortran_test(ftorch ftorch_test.f90)
  target_link_libraries(fortran_ftorch PRIVATE neurtran::ftorch)
  foreach(case "file;'missing.pt': cannot open it" "device;torch_kCPU or torch_kCUDA" "layout;each axis of the tensor once"
               "input;[(]3, 4[)]" "output;as many samples" "tensor;has not been constructed")
    list(POP_FRONT case mistake words)
    add_test(NAME fortran.ftorch_wrong_${mistake} COMMAND sh -c [["$0" . "$1" 2>&1; echo "status $?"]] $<TARGET_FILE:fortran_ftorch> ${mistake}
             WORKING_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/ftorch)
    set_tests_properties(fortran.ftorch_wrong_${mistake} PROPERTIES PASS_REGULAR_EXPRESSION "ERROR.: [^\n]*${words}[^\n]*\nstatus 1\n")
  endforeach()
endif()

add_fortran_test(parameters parameters_test.f90)
if(CMAKE_Fortran_COMPILER_ID STREQUAL GNU)
  add_fortran_test(parameters_wide_defaults parameters_test.f90 -O0 -fdefault-real-8 -fdefault-double-8 -fdefault-integer-8
                   -ffpe-trap=invalid,zero,overflow)
endif()

if(CMAKE_SYSTEM_NAME STREQUAL Linux AND NOT NEURTRAN_SANITIZE)
  add_fortran_test(footprint footprint_test.f90)
else()
  add_skipped_test(fortran.footprint "it needs Linux and a build without sanitizers")
endif()

if(CMAKE_Fortran_COMPILER_ID STREQUAL GNU)
  foreach(topic derivatives expressions graphs network models pooling spatial errors torchscript)
    add_fortran_test(${topic}_wide_defaults ${topic}_test.f90 -O0 -fdefault-real-8 -fdefault-double-8 -fdefault-integer-8)
  endforeach()
  add_fortran_test(copies_wide_defaults "hosts.f90;copies_test.f90" -O0 -fdefault-real-8 -fdefault-double-8 -fdefault-integer-8)
  add_fortran_test(coupling_wide_defaults coupling_test.f90 -O0 -fdefault-real-8 -fdefault-double-8 -fdefault-integer-8
                   -ffpe-trap=invalid,zero,overflow)
  add_fortran_test(traps traps_test.f90 -ffpe-trap=invalid,zero,overflow)
endif()

add_fortran_test(training training_test.f90)
if(CMAKE_Fortran_COMPILER_ID STREQUAL GNU)
  add_fortran_test(training_wide_defaults training_test.f90 -O0 -fdefault-real-8 -fdefault-double-8 -fdefault-integer-8)
  add_fortran_test(training_with_traps training_test.f90 -ffpe-trap=invalid,zero,overflow)
endif()
if(python_status EQUAL 0)
  add_fortran_test(streaming streaming_test.f90)
  add_test(NAME fortran.samples COMMAND ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/make_samples.py streaming/samples.h5)
  set_tests_properties(fortran.samples PROPERTIES FIXTURES_SETUP samples)
  set_tests_properties(fortran.streaming PROPERTIES FIXTURES_REQUIRED samples)
else()
  add_skipped_test(fortran.streaming "there is no Python with h5py to write its file")
endif()

function(add_fortran_device_test name source)
  add_fortran_test(${name} "own_device.f90;${source}" ${ARGN})
  target_link_libraries(fortran_${name} PRIVATE own_device)
  needs_device(fortran.${name})
endfunction()

add_fortran_device_test(devices devices_test.f90)
add_fortran_device_test(device_arrays device_arrays_test.f90)
if(CMAKE_Fortran_COMPILER_ID STREQUAL GNU)
  set(wide_defaults -O0 -fdefault-real-8 -fdefault-double-8 -fdefault-integer-8)
  add_fortran_device_test(devices_with_traps devices_test.f90 ${wide_defaults} -ffpe-trap=invalid,zero,overflow)
  add_fortran_device_test(device_arrays_wide_defaults device_arrays_test.f90 ${wide_defaults})
  # The host that traps comes first, so that it meets the compiler. The others then find kernels in the cache.
  set_tests_properties(fortran.devices fortran.device_arrays PROPERTIES DEPENDS fortran.devices_with_traps)
  set_tests_properties(fortran.device_arrays_wide_defaults PROPERTIES DEPENDS fortran.device_arrays)
endif()

if(VALGRIND AND NOT NEURTRAN_SANITIZE)
  foreach(topic handles graphs derivatives copies)
    add_test(NAME fortran.${topic}_under_valgrind
             COMMAND ${VALGRIND} --quiet --error-exitcode=1 --leak-check=full --errors-for-leak-kinds=definite,indirect,possible
                     --suppressions=${CMAKE_CURRENT_SOURCE_DIR}/openmp_leaks.supp $<TARGET_FILE:fortran_${topic}>)
    if(CMAKE_Fortran_COMPILER_ID STREQUAL IntelLLVM)  # The fmod of Intel's library never returns under valgrind.
      set_tests_properties(fortran.${topic}_under_valgrind PROPERTIES ENVIRONMENT LD_PRELOAD=libm.so.6)
    endif()
  endforeach()
else()
  add_skipped_test(fortran.handles_under_valgrind "it needs valgrind and a build without sanitizers")
endif()

if(TARGET column_physics)
  add_dependencies(fortran_tests column_physics gpu_training)
  add_test(NAME fortran.column_physics_example COMMAND column_physics ${PROJECT_SOURCE_DIR}/data/convection.onnx)
  set_tests_properties(fortran.column_physics_example PROPERTIES ENVIRONMENT OMP_WAIT_POLICY=passive)
  foreach(example coarse_grain four_d_var heat_operator lennard_jones lorenz96 periodic_volumes)
    add_dependencies(fortran_tests ${example})
    add_test(NAME fortran.${example}_example COMMAND ${example})
    set_tests_properties(fortran.${example}_example PROPERTIES ENVIRONMENT OMP_WAIT_POLICY=passive)
  endforeach()
  add_test(NAME fortran.gpu_training_example COMMAND sh -c [["$0" "${NEURTRAN_TEST_DEVICE:-opencl}"]] $<TARGET_FILE:gpu_training>)
  set_tests_properties(fortran.gpu_training_example PROPERTIES SKIP_REGULAR_EXPRESSION "there is no device")
  needs_device(fortran.gpu_training_example)
endif()
