find_package(Boost 1.75 CONFIG REQUIRED COMPONENTS program_options)

add_executable(
  neurtran_program
  arrays.cpp bench.cpp command.cpp constructors.cpp convert.cpp evaluate.cpp examples.cpp figures.cpp fortran.cpp history.cpp
  inspect.cpp layer_list.cpp main.cpp outputs.cpp predict.cpp settings.cpp skill.cpp train.cpp world.cpp)
join_sources(neurtran_program)
includes_boost_json(inspect.cpp)
target_include_directories(neurtran_program PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(neurtran_program PRIVATE NEURTRAN_VERSION="${PROJECT_VERSION}"
                                                    NEURTRAN_MPI_LIBRARY="libneurtran_mpi.so.${PROJECT_VERSION_MAJOR}")
target_link_libraries(neurtran_program PRIVATE neurtran Boost::program_options ${CMAKE_DL_LIBS})

file(RELATIVE_PATH program_to_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(
  neurtran_program
  PROPERTIES OUTPUT_NAME neurtran
             RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin
             BUILD_RPATH ${PROJECT_BINARY_DIR}/src/mpi
             INSTALL_RPATH ${own_folder}/${program_to_libraries}
             INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS neurtran_program COMPONENT runtime)
