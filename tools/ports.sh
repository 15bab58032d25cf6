# shellcheck shell=bash disable=SC2154
# ./run ports: other compilers, another processor, and the other ways to install. ./run reads this file.

# Without root, and with the current GCC, Highway and HDF5.
port_conda() {
  install_environment "$root/environment.yml" "$cache/conda"
  local verb
  for verb in demo test; do "$(conda_program)" run --prefix "$cache/conda" "$root/run" "$verb"; done
}

# The core by Clang, and the module and its tests by flang.
port_llvm() (
  install flang-19
  configure_for_llvm llvm -DCMAKE_Fortran_COMPILER=flang-new-19
  build llvm
  ctest --test-dir "$builds/llvm" --output-on-failure --parallel "$jobs"
)

# The module and its tests by Intel's ifx, and the core by the system's GCC.
port_intel() (
  install_for_testing
  install_environment "$root/tools/intel.yml" "$cache/intel"
  export PATH=$PATH:$cache/intel/bin
  # Otherwise ifx links with conda's older C library, and the programs do not find Intel's own libraries.
  export FFLAGS="-gcc-name=gcc ${FFLAGS:-}" LDFLAGS="-Wl,-rpath,$cache/intel/lib ${LDFLAGS:-}"
  configure intel -DCMAKE_Fortran_COMPILER=ifx "-DPython3_EXECUTABLE=$(python_for_tests)" -DNEURTRAN_TESTS=ON \
    -DNEURTRAN_{MPI,CUDA,OPENCL,PROGRAM}=OFF
  build intel --target fortran_tests
  ctest --test-dir "$builds/intel" --output-on-failure --parallel "$jobs" --tests-regex '^fortran[.]'
)

# Debian's packages for AArch64, unpacked into the folder $1. The system's own stay as they are.
fetch_arm_libraries() {
  [[ ! -e $1/whole ]] || return 0
  mkdir -p "$1"/apt/{lists,archives}/partial
  touch "$1/apt/status"
  local apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o "Dir::State::status=$1/apt/status"
    -o "Dir::State::Lists=$1/apt/lists" -o "Dir::Cache=$1/apt" -o Debug::NoLocking=1 -o APT::Sandbox::User="$(id -un)")
  "${apt[@]}" update
  "${apt[@]}" install --yes --download-only --no-install-recommends libhwy-dev libhdf5-dev libnetcdf-dev libzip-dev libgtest-dev libgmock-dev libgomp1
  rm -f "$1"/apt/archives/{libc6,linux-libc}-dev_*  # The cross-compiler has its own.
  unpack "$1" "$1"/apt/archives/*.deb
  touch "$1/whole"
}

# The kernels' and the operators' tests on NEON, under qemu.
port_arm() {
  install_for_building g++-aarch64-linux-gnu qemu-user
  local arm=$cache/arm64
  local libraries=$arm/usr/lib/aarch64-linux-gnu
  fetch_arm_libraries "$arm"
  export QEMU_LD_PREFIX=$arm
  configure arm -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 -DCMAKE_CROSSCOMPILING_EMULATOR=qemu-aarch64 \
    -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ "-DCMAKE_PREFIX_PATH=$arm/usr" \
    "-DCMAKE_EXE_LINKER_FLAGS=-Wl,-rpath-link,$libraries:$arm/lib/aarch64-linux-gnu" -DCMAKE_CXX_FLAGS_RELEASE=-O2 \
    "-DBoost_DIR=$(echo /usr/lib/*/cmake/Boost-*)" -DHDF5_C_COMPILER_EXECUTABLE=/bin/false \
    "-DHDF5_ROOT=$libraries/hdf5/serial" "-DHDF5_C_INCLUDE_DIR=$arm/usr/include/hdf5/serial" -DNEURTRAN_TESTS=ON \
    -DNEURTRAN_{FORTRAN,MPI,CUDA,OPENCL,PROGRAM}=OFF
  build arm --target kernel_tests
  OMP_WAIT_POLICY=passive qemu-aarch64 "$builds/arm/tests/kernel_tests" --gtest_brief=1
}

# The package's tests on a wheel in a fresh environment, which may load no library but the wheel's and the compiler's.
port_wheel() {
  rm -f "$root"/dist/*.whl
  wheel 3.12
  local fresh=$builds/fresh
  "$root/build/wheel/python/bin/python" -m venv --clear "$fresh"
  "$fresh/bin/pip" install --quiet "$root"/dist/*.whl pytest h5py netcdf4 onnx
  NEURTRAN_LIBRARY=$(echo "$fresh"/lib/python3*/site-packages/neurtran/lib/libneurtran.so) \
    NEURTRAN_WHEEL=1 NEURTRAN_PROGRAM=$fresh/bin/neurtran "$fresh/bin/python" -B -m pytest -q -rs -p no:cacheprovider \
    "$root/tests/python" "$root/tests/cli"
}

# The README's first program, in a fresh environment with the conda package, outside the checkout.
port_package() (
  conda
  cd "$(mktemp -d)" || exit
  trap 'rm -rf "$PWD"' EXIT
  "$(conda_program)" create --yes --quiet --prefix "$PWD/fresh" --channel "$root/dist/conda" --channel conda-forge neurtran gfortran pkg-config
  python3 -B "$root/tests/support/manual.py" .
  # shellcheck disable=SC2016
  "$(conda_program)" run --prefix "$PWD/fresh" sh -ec \
    'gfortran readme-1.f90 $(pkg-config --cflags --libs neurtran-fortran) && ./a.out && neurtran inspect "$0"' "$root/data/convection.onnx"
)

# What is committed, from a git URL: by CMake's FetchContent, and by pip.
port_fetch() {
  install_for_building git python3-venv python3-dev
  local revision work=$builds/fetch
  revision=$(git -C "$root" rev-parse HEAD)
  cmake -S "$root/tests/consumer/fetched" -B "$work" -G Ninja --log-level=WARNING "-DURL=file://$root" "-DREVISION=$revision"
  cmake --build "$work" --parallel "$jobs" --target consumer
  "$work/consumer"
  python3 -m venv --clear "$work/python"
  CMAKE_BUILD_PARALLEL_LEVEL=$jobs "$work/python/bin/pip" install --quiet "git+file://$root@$revision"
  "$work/python/bin/neurtran" inspect "$root/data/convection.onnx"
  "$work/python/bin/python" -c 'import neurtran, sys; print(neurtran.load(sys.argv[1]))' "$root/data/convection.onnx"
}

ports() {
  (($#)) || set -- conda llvm intel arm wheel package fetch
  local what
  for what in "$@"; do
    declare -F "port_$what" >/dev/null || die "there is no port $what; there are conda, llvm, intel, arm, wheel, package and fetch"
  done
  for what in "$@"; do "port_$what"; done
}
