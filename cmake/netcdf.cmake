# Finds the NetCDF C library, first beside HDF5. Not every build of it has a CMake package.
list(TRANSFORM HDF5_INCLUDE_DIRS APPEND /.. OUTPUT_VARIABLE hdf5_prefixes)
find_path(NETCDF_INCLUDE_DIR netcdf_mem.h HINTS ${NetCDF_ROOT} ${hdf5_prefixes} PATH_SUFFIXES include REQUIRED)
find_library(NETCDF_LIBRARY netcdf HINTS ${NETCDF_INCLUDE_DIR}/.. PATH_SUFFIXES lib lib64 REQUIRED)

# hdf5_named_by(LIBRARY TAG RESULT) gives the HDF5 in the library's dynamic section, under SONAME or NEEDED.
function(hdf5_named_by library tag result)
  execute_process(COMMAND ${CMAKE_OBJDUMP} -p ${library} OUTPUT_VARIABLE headers ERROR_QUIET)
  string(REGEX MATCHALL "${tag} +libhdf5[^\n]*" names "${headers}")
  list(FILTER names EXCLUDE REGEX "_hl")
  list(TRANSFORM names REPLACE "${tag} +" "")
  set(${result} ${names} PARENT_SCOPE)
endfunction()

# Two HDF5 libraries in one program take each other's calls.
list(GET HDF5_C_LIBRARIES 0 hdf5_library)
if(CMAKE_OBJDUMP AND EXISTS ${hdf5_library})
  hdf5_named_by(${hdf5_library} SONAME own_hdf5)
  hdf5_named_by(${NETCDF_LIBRARY} NEEDED other_hdf5)
  if(own_hdf5 AND other_hdf5 AND NOT own_hdf5 IN_LIST other_hdf5)
    message(FATAL_ERROR "${NETCDF_LIBRARY} was built against ${other_hdf5}, but ${hdf5_library} is ${own_hdf5}. "
                        "Choose a pair that agrees, with -DHDF5_ROOT=PREFIX and -DNetCDF_ROOT=PREFIX in a new build folder.")
  endif()
endif()
