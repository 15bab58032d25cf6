find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module OPTIONAL_COMPONENTS ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_hint OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(nanobind CONFIG REQUIRED HINTS ${nanobind_hint})

set_property(DIRECTORY PROPERTY COMPILE_OPTIONS "")  # Our warnings are not for nanobind's own source.
nanobind_add_module(neurtran_python STABLE_ABI NB_DOMAIN neurtran NB_SUPPRESS_WARNINGS core/arrays.cpp core/module.cpp core/network.cpp core/ranks.cpp
                    core/training.cpp)
join_sources(neurtran_python)
get_directory_property(project_options DIRECTORY ${PROJECT_SOURCE_DIR} COMPILE_OPTIONS)
target_compile_options(neurtran_python PRIVATE ${project_options})
target_compile_definitions(neurtran_python PRIVATE NEURTRAN_VERSION="${PROJECT_VERSION}")
target_link_libraries(neurtran_python PRIVATE neurtran)
# The newer kind of search path hides the interpreter's own. Under conda, the system's older C++ library would then be
# loaded, and a later import of PyTorch would fail.
target_link_options(neurtran_python PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:--disable-new-dtags>)

# This folder of the build can then stand in PYTHONPATH.
set(package ${CMAKE_CURRENT_BINARY_DIR}/neurtran)
set_target_properties(neurtran_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH ${own_folder}/lib)
file(MAKE_DIRECTORY ${package})
file(CREATE_LINK ${PROJECT_BINARY_DIR}/bin ${package}/bin SYMBOLIC)
file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/neurtran neurtran/*.py)
foreach(module IN LISTS modules)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/neurtran/${module} ${package}/${module} SYMBOLIC)
endforeach()

if(SKBUILD)
  install(TARGETS neurtran_python LIBRARY DESTINATION . COMPONENT runtime)
endif()
