! For gpu_generated.py: a host's own loop, with OpenMP or OpenACC, over many columns, whose arrays stay on the device.
program generated_offload
  use, intrinsic :: iso_fortran_env, only: int64, real32, real64
  use network, only: network_adjoint, network_load, network_predict
  use omp_lib, only: omp_get_num_devices
  use peer, only: inputs, outputs
  implicit none (type, external)

  integer, parameter :: columns = 2**20, rounds = 5, checked = 1000
  real(real32), allocatable :: x(:, :), y(:, :), dx(:, :)
  real(real32) :: own_y(outputs), own_dx(inputs)
  real(real64) :: best(2)
  integer(int64) :: clock(3), rate
  integer :: round, i

  if (omp_get_num_devices() == 0) error stop "there is no device"
  call network_load()
  allocate (x(inputs, columns), y(outputs, columns), dx(inputs, columns))
  call random_number(x)

  best = huge(best)
  !$omp target data map(to: x) map(from: y, dx)
  !$acc data copyin(x) copyout(y, dx)
  do round = 1, rounds
    call system_clock(clock(1), rate)
    !$omp target teams distribute parallel do
    !$acc parallel loop gang vector
    do i = 1, columns
      call network_predict(x(:, i), y(:, i))
    end do
    call system_clock(clock(2))
    !$omp target teams distribute parallel do
    !$acc parallel loop gang vector
    do i = 1, columns
      call network_adjoint(x(:, i), y(:, i), dx(:, i))
    end do
    call system_clock(clock(3))
    best = min(best, real(clock(2:) - clock(:2), real64) / real(rate, real64))
  end do
  !$acc end data
  !$omp end target data

  do i = 1, columns, columns / checked
    call network_predict(x(:, i), own_y)
    call network_adjoint(x(:, i), own_y, own_dx)
    if (.not. all(abs(y(:, i) - own_y) <= 1e-4_real32 * maxval(abs(own_y)))) error stop "the device predicts something else"
    if (.not. all(abs(dx(:, i) - own_dx) <= 1e-3_real32 * maxval(abs(own_dx)))) error stop "the device has another adjoint"
  end do
  print "(2(f8.1, ' |'))", 1e-6_real64 * columns / best
end program generated_offload
