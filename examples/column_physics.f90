!> A column-physics loop under OpenMP, whose convection scheme is a network that was trained in PyTorch.
!> Run it as `column_physics data/convection.onnx`. data/make_convection.py made that file.
program column_physics
  use, intrinsic :: iso_fortran_env, only: real64
  use neurtran, only: network
  implicit none(type, external)

  integer, parameter :: levels = 16, columns = 4096, steps = 30
  type(network) :: convection
  real(real64), allocatable :: theta(:, :), warming(:, :)  ! Potential temperature and its change, as (column, level).
  real(real64) :: change(levels), heat, instability_at_first
  character(1024) :: path
  integer :: column, level, step

  call get_command_argument(1, path)
  call convection%load(path, dtype=real64)  ! The file holds float32.

  allocate (theta(columns, levels), warming(columns, levels))
  do concurrent(column=1:columns, level=1:levels)
    theta(column, level) = 290 + 0.5_real64*level + 2*sin(real(column*level, real64))
  end do
  heat = sum(theta)
  instability_at_first = instability()

  ! One column at a time, from every thread. They share the one network.
  do step = 1, steps
    !$omp parallel do default(none) private(change) shared(convection, theta)
    do column = 1, columns
      call convection%predict(theta(column, :), change)
      theta(column, :) = theta(column, :) + change
    end do
    !$omp end parallel do
  end do

  ! Or all the columns at once, as they lie in memory. Each gets the same bits as before.
  call convection%predict(theta, warming, batch_first=.true.)
  call convection%predict(theta(7, :), change)
  if (any(change /= warming(7, :))) error stop "a column differs from itself in a batch"

  print "(a, f6.3, a, f6.3, a)", "The mean unstable step went from", instability_at_first, " K to", instability(), " K."
  print "(a, es8.1)", "The relative change of heat is ", abs(sum(theta)/heat - 1)
  if (.not. instability() <= instability_at_first/10) error stop "the scheme left the columns unstable"
  if (.not. abs(sum(theta)/heat - 1) <= 1e-12_real64) error stop "the scheme did not conserve heat"
  deallocate (theta, warming)

contains

  real(real64) function instability()
    instability = sum(max(0.0_real64, theta(:, :levels - 1) - theta(:, 2:)))/size(theta(:, 2:))
  end function instability

end program column_physics
