# The options of everything in this folder tree. None of them reaches a project that links neurtran.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

set(c_family $<COMPILE_LANGUAGE:C,CXX>)
set(gfortran $<COMPILE_LANG_AND_ID:Fortran,GNU>)

# A project that fetches neurtran, and has no build type, still gets fast kernels.
add_compile_options("$<$<CONFIG:>:-O3;-DNDEBUG>")

# Only the kernels may fuse a multiply with an add, and only where they say so: a result's bits must not depend on
# which loop the compiler happened to contract.
add_compile_options("$<${c_family}:-ffp-contract=off;-fno-fast-math>")
add_compile_options("$<${c_family}:-Wall;-Wextra;-Wconversion;-Wshadow;-Wno-missing-field-initializers>")
add_compile_options("$<${gfortran}:-std=f2018;-Wall;-Wextra;-Wno-compare-reals>")
# Sanitizers make GCC see uninitialised values where there are none.
if(NEURTRAN_SANITIZE)
  add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-maybe-uninitialized>)
elseif(NEURTRAN_WARNINGS_AS_ERRORS)
  add_compile_options($<$<NOT:$<COMPILE_LANG_AND_ID:Fortran,IntelLLVM>>:-Werror>)
endif()

if(NEURTRAN_SANITIZE)
  add_compile_options("$<${c_family}:-fsanitize=${NEURTRAN_SANITIZE};-fno-sanitize-recover=all;-fno-omit-frame-pointer>")
  separate_arguments(sanitizer_options UNIX_COMMAND "${NEURTRAN_SANITIZE_OPTIONS}")
  add_compile_options("$<${c_family}:${sanitizer_options}>")
  add_compile_definitions("$<${c_family}:_GLIBCXX_ASSERTIONS>")
  add_compile_options("$<${gfortran}:-fcheck=bounds,pointer,mem>")
  add_link_options(-fsanitize=${NEURTRAN_SANITIZE})
endif()

# Boost.JSON 1.91 reads an object in the arguments of the placement new that replaces it, which GCC 16 takes as too late.
function(includes_boost_json file)
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 16)
    set_source_files_properties(${file} PROPERTIES COMPILE_OPTIONS -flifetime-dse=1 SKIP_UNITY_BUILD_INCLUSION ON)
  endif()
endfunction()
