# For rattler-build; ./run conda builds it. The package has the libraries, the Fortran modules, the program and both
# GPU plug-ins. It has no MPI, since that must be the cluster's own.
context:
  version: 0.2.0

package:
  name: neurtran
  version: ${{ version }}

source:
  path: ../..

build:
  script:
    - >-
      cmake -S . -B out -G Ninja ${CMAKE_ARGS} -DCMAKE_INSTALL_PREFIX="$PREFIX" -DCMAKE_INSTALL_LIBDIR=lib
      -DCMAKE_BUILD_TYPE=Release -DNEURTRAN_EXAMPLES=OFF -DNEURTRAN_MPI=OFF -DCUDAToolkit_ROOT="$PREFIX"
    - cmake --build out --parallel "$CPU_COUNT"
    - cmake --install out
  dynamic_linking:
    missing_dso_allowlist: [libcuda.so.1, libnvrtc.so.*]

requirements:
  build:
    - ${{ compiler("c") }}
    - ${{ compiler("cxx") }}
    - ${{ compiler("fortran") }}
    - ${{ stdlib("c") }}
    - cmake
    - ninja
  host:
    - libhwy
    - hdf5 * nompi*
    - libnetcdf * nompi*
    - libzip
    - libboost-devel
    - libgomp
    - ocl-icd
    - opencl-headers
    - cuda-version 12.*
    - cuda-nvcc-tools
    - cuda-crt
    - cuda-cudart-dev
    - cuda-driver-dev
    - cuda-nvrtc-dev
    - libcublas-dev
    - cudnn 9.*
  ignore_run_exports:  # Only those who use CUDA need these.
    from_package: [cuda-cudart-dev, cuda-nvrtc-dev, libcublas-dev, cudnn]
  run_constraints:
    - cuda-version 12.*
    - gfortran ${{ fortran_compiler_version }}.*  # Others may not read its .mod files.

tests:
  - package_contents:
      bin: [neurtran]
      files: [lib/libneurtran_cuda.so, lib/libneurtran_opencl.so, lib/pkgconfig/neurtran-fortran.pc]

about:
  summary: Neural networks for Fortran scientific codes
  license: MIT
  license_file: LICENSE
