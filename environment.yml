# All that ./run demo and ./run test need, from conda-forge, for machines on which you are not root:
#   micromamba env create -f environment.yml && micromamba activate neurtran && ./run demo
name: neurtran
channels: [conda-forge]
dependencies:
  - gcc
  - gxx
  - gfortran
  - cmake
  - ninja
  - libhwy
  - hdf5=*=nompi*
  - libnetcdf=*=nompi*
  - netcdf-fortran=*=nompi*
  - libzip
  - libboost-devel
  - openmpi
  # For the tests
  - gtest
  - gmock
  - make
  - pkg-config
  - python
  - pip
  - pytest
  - h5py
  - netcdf4
  - xarray
  - onnx
  - nanobind
  - fpm
