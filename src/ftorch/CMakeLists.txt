# The module ftorch. It is installed into a prefix of its own that is laid out like FTorch's, so a build finds it under
# FTorch's names only if it is pointed there.
set(ftorch_prefix ${CMAKE_INSTALL_LIBDIR}/neurtran/ftorch)
add_library(neurtran_ftorch SHARED ftorch_devices.f90 ftorch_types.f90 ftorch_errors.f90 ftorch_tensor.F90 ftorch_model.f90 ftorch.f90
                                   ftorch_test_utils.f90)
add_library(neurtran::ftorch ALIAS neurtran_ftorch)
target_link_libraries(neurtran_ftorch PUBLIC neurtran_fortran)
target_include_directories(neurtran_ftorch PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_BINARY_DIR}/modules>
                                                  $<INSTALL_INTERFACE:${ftorch_prefix}/include/ftorch>)
set_target_properties(
  neurtran_ftorch
  PROPERTIES EXPORT_NAME ftorch
             OUTPUT_NAME ftorch
             Fortran_MODULE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/modules
             VERSION ${PROJECT_VERSION}
             SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
             INSTALL_RPATH ${own_folder}/../../..
             INSTALL_RPATH_USE_LINK_PATH ON)
if(CMAKE_Fortran_COMPILER_ID STREQUAL LLVMFlang)  # As for the module neurtran.
  set(CMAKE_Fortran_COMPILE_OPTIONS_PREPROCESS_OFF "")
  set_target_properties(neurtran_ftorch PROPERTIES Fortran_PREPROCESS OFF)
endif()

install(TARGETS neurtran_ftorch EXPORT neurtran LIBRARY DESTINATION ${ftorch_prefix}/lib)
install(DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/modules/ DESTINATION ${ftorch_prefix}/include/ftorch)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(FTorchConfigVersion.cmake VERSION 1.1.0 COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_SOURCE_DIR}/cmake/FTorchConfig.cmake ${CMAKE_CURRENT_BINARY_DIR}/FTorchConfigVersion.cmake
        DESTINATION ${ftorch_prefix}/lib/cmake/FTorch)
file(RELATIVE_PATH libraries_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(${PROJECT_SOURCE_DIR}/cmake/ftorch.pc.in ftorch.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/ftorch.pc DESTINATION ${ftorch_prefix}/lib/pkgconfig)
