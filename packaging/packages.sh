# shellcheck shell=bash disable=SC2154
# ./run wheel and ./run conda, which write into dist/. ./run reads this file.

# wheel [VERSION] is for that Python, by default 3.12, whose wheel also serves all later ones. The libraries of the
# GPUs stay those of the machine.
wheel() (
  local tools=$cache/wheel highway=$cache/wheel-highway work=$root/build/wheel
  export CONDA_OVERRIDE_GLIBC=2.28
  install_environment "$root/packaging/wheel.yml" "$tools"
  install_environment "$root/packaging/wheel_runtime.yml" "$cache/wheel-runtime"
  if [[ ! -d $highway/usr ]]; then  # That of conda-forge needs the libgcc of GCC 12.
    mkdir -p "$highway"
    (cd "$highway" && apt-get download -qq libhwy-dev 'libhwy1*' && unpack . ./*.deb)
  fi
  highway=$(echo "$highway"/usr/lib/*-gnu)
  rm -rf "$work"
  mkdir -p "$work"
  "$(conda_program)" create --yes --quiet --prefix "$work/python" --channel conda-forge "python=${1:-3.12}" pip
  export PATH=$work/python/bin:$tools/bin:$PATH CMAKE_PREFIX_PATH=$tools:$highway/cmake CMAKE_BUILD_PARALLEL_LEVEL=$jobs
  export CC=$tools/bin/gcc CXX=$tools/bin/g++ CUDAToolkit_ROOT=$tools CXXFLAGS="-isystem $tools/include"
  export LDFLAGS="-static-libstdc++ -static-libgcc -Wl,--exclude-libs,ALL -Wl,-rpath-link,$tools/lib"
  pip install --quiet auditwheel patchelf
  pip wheel --no-deps --wheel-dir "$work/plain" "$root" "-Cbuild-dir=$work/cmake" -Ccmake.define.CMAKE_INSTALL_REMOVE_ENVIRONMENT_RPATH=ON \
    "-Ccmake.define.CMAKE_CXX_STANDARD_LIBRARIES=$cache/wheel-runtime/lib/libstdc++.so.6 -lgcc_s"
  LD_LIBRARY_PATH=$tools/lib:$highway auditwheel repair --wheel-dir "$root/dist" \
    --exclude 'libOpenCL.*' --exclude 'libcuda.*' --exclude 'libnvrtc.*' "$work"/plain/*.whl
)

# The folder dist/conda is then a channel.
conda() {
  install_environment "$root/packaging/conda/builder.yml" "$cache/rattler-build"
  CPU_COUNT=$jobs "$cache/rattler-build/bin/rattler-build" build --recipe "$root/packaging/conda" --channel conda-forge \
    --output-dir "$root/dist/conda"
}
