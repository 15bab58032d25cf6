# Installs neurtran, moves it, and builds and runs a program in each language against it: by CMake, and by pkg-config.
set(work ${BUILD}/tests/consumer)
set(prefix ${work}/prefix)

function(run)
  execute_process(COMMAND ${ARGN} WORKING_DIRECTORY ${work} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

function(consume language compiler source library package)
  set(source ${CMAKE_CURRENT_LIST_DIR}/${source})
  file(REMOVE_RECURSE ${work}/${language})
  run(${CMAKE_COMMAND} -S ${CMAKE_CURRENT_LIST_DIR} -B ${language} -G ${GENERATOR} -DCMAKE_PREFIX_PATH=${prefix}
      -DCMAKE_${language}_COMPILER=${compiler} -DLANGUAGE=${language} -DSOURCE=${source} -DLIBRARY=${library})
  run(${CMAKE_COMMAND} --build ${language})
  run(${work}/${language}/consumer)

  set(ENV{PKG_CONFIG_PATH} ${prefix}/${LIBDIR}/pkgconfig)
  execute_process(COMMAND ${PKG_CONFIG} --cflags --libs ${package} OUTPUT_VARIABLE flags COMMAND_ERROR_IS_FATAL ANY)
  separate_arguments(flags UNIX_COMMAND "${flags}")
  run(${compiler} ${ARGN} ${source} -o by_pkg_config ${flags})
  run(${work}/by_pkg_config)
endfunction()

file(REMOVE_RECURSE ${work})
file(MAKE_DIRECTORY ${work})
run(${CMAKE_COMMAND} --install ${BUILD} --prefix ${work}/elsewhere)
file(RENAME ${work}/elsewhere ${prefix})
if(EXISTS ${prefix}/bin/neurtran)
  run(${prefix}/bin/neurtran inspect ${CMAKE_CURRENT_LIST_DIR}/../../data/convection.onnx)
endif()
consume(Fortran ${FC} consumer.f90 neurtran::fortran neurtran-fortran)
consume(C ${CC} ../api/c_api_test.c neurtran::neurtran neurtran)
consume(CXX ${CXX} consumer.cpp neurtran::neurtran neurtran -std=c++20)
if(WITH_MPI)  # By MPI's own compilers. Neither program starts MPI.
  consume(Fortran ${MPIFC} consumer_mpi.f90 neurtran::fortran_mpi neurtran-fortran-mpi)
  consume(C ${MPICC} consumer_mpi.c neurtran::mpi neurtran-mpi)
endif()

# A host of FTorch gets another prefix in place of FTorch's, and changes nothing else.
function(consume_as_ftorch)
  set(prefix ${prefix}/${LIBDIR}/neurtran/ftorch)
  set(LIBDIR lib)
  set(own_packages $ENV{PKG_CONFIG_PATH})
  consume(Fortran ${FC} consumer_ftorch.f90 FTorch::ftorch ftorch)
  set(ENV{PKG_CONFIG_PATH} ${own_packages})
endfunction()
if(WITH_FTORCH)
  consume_as_ftorch()
endif()

# The Makefile builds one program against the installed module, and one from its installed source.
run(${MAKE} -f ${CMAKE_CURRENT_LIST_DIR}/Makefile VPATH=${CMAKE_CURRENT_LIST_DIR} FC=${FC} FFLAGS=${FFLAGS})
run(${work}/consumer)
run(${work}/own/consumer)

if(FPM)
  file(COPY ${CMAKE_CURRENT_LIST_DIR}/fpm.toml ${CMAKE_CURRENT_LIST_DIR}/consumer.f90 DESTINATION ${work}/fpm)
  set(libraries ${prefix}/${LIBDIR})
  run(${FPM} run -C fpm --compiler ${FC} --link-flag "-L${libraries} -Wl,-rpath,${libraries}")
endif()
