!> A program that runs a small model stays small, however long it runs, and a million columns need no more memory than a thousand.
!> Its argument is the root of the source tree.
program footprint_test
  use, intrinsic :: iso_fortran_env, only: real64
  use checks, only: check
  use neurtran, only: adam, network, neurtran_set_num_threads
  implicit none(type, external)

  integer, parameter :: levels = 16, columns = 1000000
  character(1024) :: root
  real(real64), allocatable :: x(:, :), y(:, :)
  type(network) :: net
  integer :: before, i

  call get_command_argument(1, root)
  call neurtran_set_num_threads(2)
  call net%load(trim(root)//"/data/convection.onnx")
  allocate (x(1000, levels), y(1000, levels), source=300.0_real64)
  call net%predict(x, y, batch_first=.true.)
  print "(a, i0, a)", "With a thousand columns, the peak is ", peak_kb(), " kB."
  call check(peak_kb() < 30000, "the program stays under 30 MB")

  call net%compile("mse", adam())
  call net%train_step(x(1, :), y(1, :))
  call net%save("model.h5")
  call load_many_times(500)
  before = peak_kb()
  do i = 1, 1000000
    call net%predict(x(1, :), y(1, :))
    if (mod(i, 100) == 0) call net%train_step(x(1, :), x(2, :))
  end do
  print "(a, i0, a)", "A million calls, with ten thousand steps of training, add ", peak_kb() - before, " kB."
  call check(peak_kb() - before < 500, "calls leave nothing behind")
  before = peak_kb()
  call load_many_times(10000)
  print "(a, i0, a)", "Loading and destroying ten thousand networks adds ", peak_kb() - before, " kB."
  call check(peak_kb() - before < 500, "networks leave nothing behind")

  deallocate (x, y)
  allocate (x(columns, levels), y(columns, levels), source=300.0_real64)
  before = peak_kb()
  call net%predict(x, y, batch_first=.true.)
  print "(a, i0, a)", "Beyond their own arrays, a million columns add ", peak_kb() - before, " kB."
  call check(peak_kb() - before < 1000 .and. all(y(1, :) == y(columns, :)) .and. abs(y(1, 1) - 300) > 0, &
             "a large batch needs no memory")
  deallocate (x, y)

contains

  subroutine load_many_times(count)
    integer, intent(in) :: count
    type(network) :: other
    integer :: j

    do j = 1, count
      if (mod(j, 4) == 0) then
        call other%load("model.h5")
      else
        call other%load(trim(root)//"/data/convection.onnx")
      end if
      call other%predict(x(1, :), y(1, :))
      call other%destroy()
    end do
  end subroutine load_many_times

  integer function peak_kb()
    character(100) :: line
    integer :: unit

    open (newunit=unit, file="/proc/self/status", action="read", status="old")
    line = ""
    do while (line(:6) /= "VmHWM:")
      read (unit, "(a)") line
    end do
    close (unit)
    read (line(8:), *) peak_kb
  end function peak_kb

end program footprint_test
