# The tools and libraries of ./run wheel, which solves this for glibc 2.28. The versions of NetCDF and Boost are the
# last ones that need no recent C++ library. CUDA is here for its headers, and 12 runs on the drivers of 13 too.
channels: [conda-forge]
dependencies:
  - sysroot_linux-64=2.17
  - gcc=12
  - gxx=12
  - cmake
  - ninja
  - libnetcdf=4.8.1=nompi*
  - libzip
  - boost-cpp=1.78
  - ocl-icd
  - opencl-headers
  - cuda-version=12
  - cuda-nvcc-tools
  - cuda-crt
  - cuda-cudart-dev
  - cuda-driver-dev
  - cuda-nvrtc-dev
  - libcublas-dev
  - cudnn=9
