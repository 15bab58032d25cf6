# shellcheck shell=bash disable=SC2154
# ./run stress: the slow searches for faults, which need Clang. ./run reads this file.

# configure_sanitized NAME SANITIZERS. The kernels of one instruction set are enough.
configure_sanitized() {
  export CXXFLAGS="-O1 -gline-tables-only -DHWY_COMPILE_ONLY_STATIC"
  [[ $(uname -m) != x86_64 ]] || CXXFLAGS+=" -march=haswell -maes"
  configure_for_llvm "$1" "-DNEURTRAN_SANITIZE=$2" -DCMAKE_BUILD_TYPE=None -DNEURTRAN_{FORTRAN,PROGRAM}=OFF
}

# LLVM's OpenMP tells the sanitizer of its barriers through the tool Archer.
stress_races() {
  configure_sanitized races thread
  build races --target unit_tests kernel_tests
  export OMP_TOOL_LIBRARIES=$LD_LIBRARY_PATH/libarcher.so OMP_NUM_THREADS=4 OMP_WAIT_POLICY=passive
  export TSAN_OPTIONS=ignore_noninstrumented_modules=1:allocator_may_return_null=1
  local program forks=HostThreads.AreNotMissedByAForkedProcess  # The sanitizer allows no threads after a fork.
  for program in unit_tests kernel_tests; do "$builds/races/tests/$program" --gtest_brief=1 "--gtest_filter=-$forks" "$@"; done
}

# The first inputs come from the files that the project's own tests write.
make_seeds() {
  install_for_testing
  configure release "$strictness"
  build release --target neurtran neurtran_program
  local -x NEURTRAN_LIBRARY=$builds/release/src/libneurtran.so NEURTRAN_PROGRAM=$builds/release/bin/neurtran
  /usr/bin/python3 -B -m pytest -q -p no:cacheprovider --basetemp samples "$root"/tests/{nn,cli/test_array_files.py} \
    "$root"/tests/io/test_{checkpoint_files,keras_files,onnx_files,onnx_models}.py
  PYTHONPATH=$root/tests/support /usr/bin/python3 -B "$root/tests/fuzz/make_seeds.py" samples "$root"/{data,tests/data}
  rm -rf samples
}

# What it has learnt stays in build/fuzzing/seeds, and what fails goes to build/fuzzing/findings.
stress_fuzz() {
  local seconds=${1:-600} readers=("${@:2}")
  ((${#readers[@]})) || readers=(attributes checkpoint dataset keras layers npy onnx table torch weights)
  mkdir -p "$builds/fuzzing/findings"
  cd "$builds/fuzzing" || return
  [[ -d seeds ]] || make_seeds
  configure_sanitized fuzz address,undefined,fuzzer-no-link
  build fuzz --target fuzzer
  export ASAN_OPTIONS=allocator_may_return_null=1:max_allocation_size_mb=256
  printf '%s\n' "${readers[@]}" |
    xargs -P "$jobs" -I {} sh -c 'exec "$@" >{}.log 2>&1' sh env NEURTRAN_FUZZ={} "$builds/fuzz/tests/fuzzer" seeds/{} \
      "-max_total_time=$seconds" -timeout=60 -rss_limit_mb=4000 -malloc_limit_mb=2000000000 -artifact_prefix=findings/{}- ||
    die "a reader has failed; see the logs in $PWD"
  rm -rf scratch
  grep -H '^Done' "${readers[@]/%/.log}"
}

stress() {
  declare -F "stress_${1:-}" >/dev/null || die "say ./run stress races, or ./run stress fuzz"
  "stress_$1" "${@:2}"
}
