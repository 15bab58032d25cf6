# The plug-ins, which the core loads from its own folder when a device is asked for. They link nothing of it.
add_custom_target(neurtran_plugins)

function(add_plugin name)
  add_library(${name} MODULE ${ARGN})
  join_sources(${name})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
  target_compile_definitions(${name} PRIVATE NEURTRAN_PLUGIN_VERSION="${PROJECT_VERSION}")
  set_target_properties(
    ${name}
    PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/src
               CXX_VISIBILITY_PRESET hidden
               VISIBILITY_INLINES_HIDDEN ON
               INSTALL_RPATH_USE_LINK_PATH ON)
  add_dependencies(neurtran_plugins ${name})
  install(TARGETS ${name} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT runtime)
endfunction()

# For a program that links the core's objects, and so looks for the plug-ins in its own folder.
function(put_plugins_beside program)
  add_dependencies(${program} neurtran_plugins)
  foreach(file libneurtran_cuda.so libneurtran_opencl.so)
    file(CREATE_LINK ${PROJECT_BINARY_DIR}/src/${file} ${CMAKE_CURRENT_BINARY_DIR}/${file} SYMBOLIC)
  endforeach()
endfunction()

if(NEURTRAN_OPENCL)
  find_package(OpenCL 1.2 QUIET)
  if(OpenCL_FOUND)
    add_plugin(neurtran_opencl opencl/buffers.cpp opencl/calls.cpp opencl/compiler.cpp opencl/driver.cpp opencl/plugin.cpp)
    target_compile_definitions(neurtran_opencl PRIVATE CL_TARGET_OPENCL_VERSION=120)
    target_link_libraries(neurtran_opencl PRIVATE OpenCL::OpenCL)
  else()
    message(STATUS "There is no OpenCL, so its plug-in is left out")
  endif()
endif()

if(NEURTRAN_CUDA)
  find_package(CUDAToolkit 12 QUIET)
  if(TARGET CUDA::cuda_driver AND TARGET CUDA::nvrtc)
    # The tests link the compiler alone, which needs no driver.
    add_library(neurtran_nvrtc OBJECT cuda/compiler.cpp)
    target_include_directories(neurtran_nvrtc PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
    target_include_directories(neurtran_nvrtc SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
    target_link_libraries(neurtran_nvrtc PUBLIC ${CUDA_nvrtc_LIBRARY})
    set_target_properties(neurtran_nvrtc PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)

    add_plugin(neurtran_cuda cuda/cublas.cpp cuda/cudnn.cpp cuda/driver.cpp cuda/plugin.cpp cuda/streams.cpp)
    target_link_libraries(neurtran_cuda PRIVATE CUDA::cuda_driver neurtran_nvrtc ${CMAKE_DL_LIBS})
    if(SKBUILD)  # NVIDIA's own wheels lie beside ours.
      foreach(library cuda_nvrtc cublas cudnn)
        set_property(TARGET neurtran_cuda APPEND PROPERTY INSTALL_RPATH ${own_folder}/../../nvidia/${library}/lib)
      endforeach()
    endif()
  else()
    message(STATUS "There is no CUDA 12 or later, so its plug-in is left out")
  endif()
endif()
