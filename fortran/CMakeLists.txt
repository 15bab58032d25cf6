set(module_version ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})  # Hosts compile in the sizes of the module's types, which a release may change.
add_library(neurtran_fortran SHARED ${fortran_sources})
add_library(neurtran::fortran ALIAS neurtran_fortran)
target_link_libraries(neurtran_fortran PUBLIC neurtran)
target_include_directories(neurtran_fortran PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_BINARY_DIR}/modules>
                                                   $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/neurtran/fortran>)
set(module_flags "")  # What the module and its users both need.
if(CMAKE_Fortran_COMPILER_ID STREQUAL LLVMFlang AND CMAKE_Fortran_COMPILER_VERSION VERSION_LESS 20)
  set(module_flags "-mmlir -allow-assumed-rank")
  target_compile_options(neurtran_fortran PUBLIC "$<$<COMPILE_LANGUAGE:Fortran>:SHELL:${module_flags}>")
endif()
set(module_flags ${module_flags} PARENT_SCOPE)
# flang's preprocessed text has blanks inside the names that macros join, so it must read the sources themselves.
if(CMAKE_Fortran_COMPILER_ID STREQUAL LLVMFlang)
  set(CMAKE_Fortran_COMPILE_OPTIONS_PREPROCESS_OFF "")
  set_target_properties(neurtran_fortran PROPERTIES Fortran_PREPROCESS OFF)
endif()
set_target_properties(
  neurtran_fortran
  PROPERTIES EXPORT_NAME fortran
             Fortran_MODULE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/modules
             VERSION ${PROJECT_VERSION}
             SOVERSION ${module_version})

if(TARGET neurtran_mpi AND MPI_Fortran_FOUND AND MPI_Fortran_HAVE_F08_MODULE)
  add_library(neurtran_fortran_mpi SHARED ${PROJECT_SOURCE_DIR}/src/mpi/neurtran_mpi.f90)
  add_library(neurtran::fortran_mpi ALIAS neurtran_fortran_mpi)
  target_link_libraries(neurtran_fortran_mpi PUBLIC neurtran_fortran neurtran_mpi PRIVATE MPI::MPI_Fortran)
  set_target_properties(
    neurtran_fortran_mpi
    PROPERTIES EXPORT_NAME fortran_mpi
               Fortran_MODULE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/modules
               VERSION ${PROJECT_VERSION}
               SOVERSION ${module_version})
endif()
