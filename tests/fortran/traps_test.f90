!> A host that traps floating-point exceptions survives, and keeps its traps in every thread.
program traps_test
  use, intrinsic :: ieee_arithmetic, only: ieee_get_halting_mode, ieee_invalid, ieee_is_nan, ieee_support_halting
  use, intrinsic :: iso_fortran_env, only: int32, real32
  use checks, only: check
  use neurtran, only: adam, dense, input, network, neurtran_set_num_threads
  implicit none(type, external)

  integer, parameter :: not_finite = 6
  type(network) :: net
  real(real32), allocatable :: x(:, :), y(:, :)
  logical :: halting, all_halting
  integer :: stat

  allocate (x(40, 3000), y(40, 3000))
  x = huge(x)
  x(1, 1) = transfer(int(z"7fc00000", int32), x(1, 1))
  call neurtran_set_num_threads(3)  ! So neurtran starts OpenMP's workers.
  call net%init([input([40]), dense(90, activation="sigmoid"), dense(40, activation="softmax")])
  call net%compile("mse", adam())
  call net%predict(x, y)
  call check(ieee_is_nan(y(1, 1)), "a NaN passes through")
  call net%train_step(x, y, stat=stat)
  call check(stat == not_finite, "training refuses it")
  call net%save("traps.h5")
  call net%load("traps.h5")

  all_halting = .true.
  !$omp parallel num_threads(3) private(halting) reduction(.and.:all_halting)
  call ieee_get_halting_mode(ieee_invalid, halting)
  all_halting = halting
  !$omp end parallel
  call check(all_halting .or. .not. ieee_support_halting(ieee_invalid), "every thread still traps")
  deallocate (x, y)
end program traps_test
