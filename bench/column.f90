! The measurements of column.py, which runs this in a folder with the networks. The sides take turns on the same
! columns, and each keeps its best turn. There are too many columns for the CPU to learn their branches.
program column
  use, intrinsic :: iso_fortran_env, only: int64, real32, real64
  use cell_by_hand, only: cell_column, read_cell
  use convection_by_hand, only: convection_column, read_convection
  use neurtran, only: dense, input, network
  use tiny_by_hand, only: read_tiny, tiny_column
  implicit none (type, external)

  integer, parameter :: columns = 500, rounds = 200, forms = 4

  call time_least_call()
  call compare("cell", 27, 3)
  call compare("tiny", 8, 4)
  call compare("convection", 61, 148)

contains

  ! A network of one weight, whose time bounds the fixed cost of a call.
  subroutine time_least_call()
    type(network) :: net
    real(real32) :: x(1, columns), y(1, columns)
    real(real64) :: wide_x(1, columns), wide_y(1, columns), best(2)
    integer(int64) :: start
    integer :: round, i

    call net%init([input(1), dense(1)])
    call random_number(x)
    wide_x = x
    best = huge(best)
    do round = 1, rounds
      call system_clock(start)
      do i = 1, columns
        call net%predict(x(:, i), y(:, i))
      end do
      call keep_best(start, best(1))
      call system_clock(start)
      do i = 1, columns
        call net%predict(wide_x(:, i), wide_y(:, i))
      end do
      call keep_best(start, best(2))
    end do
    print "('| one weight', 2(' |', f7.1), ' | | | | | | |')", best
  end subroutine time_least_call

  subroutine keep_best(start, nanoseconds)
    integer(int64), intent(in) :: start
    real(real64), intent(inout) :: nanoseconds
    integer(int64) :: finish, rate

    call system_clock(finish, rate)
    nanoseconds = min(nanoseconds, 1e9_real64 * (finish - start) / rate / columns)
  end subroutine keep_best

  subroutine compare(name, inputs, outputs)
    character(*), intent(in) :: name
    integer, intent(in) :: inputs, outputs
    type(network) :: net
    real(real32), allocatable :: x(:, :), y(:, :, :)
    real(real64), allocatable :: wide_x(:, :), wide_y(:, :)
    real(real64) :: best(0:forms), wide_best, loading
    integer(int64) :: start, finish, rate
    integer :: unit, round, side, i
    logical :: is_cell, is_tiny

    is_cell = name == "cell"
    is_tiny = name == "tiny"
    open (newunit=unit, file=name // ".weights", access="stream", action="read", status="old")
    if (is_cell) call read_cell(unit)
    if (is_tiny) call read_tiny(unit)
    if (.not. (is_cell .or. is_tiny)) call read_convection(unit)
    close (unit)
    allocate (x(inputs, columns), y(outputs, columns, 0:forms), wide_y(outputs, columns))
    call random_number(x)
    x = 4 * x - 2
    wide_x = x

    call system_clock(start, rate)
    call net%load(name // ".onnx")
    call net%predict(x(:, 1), y(:, 1, 0))
    call system_clock(finish)
    loading = 1e3_real64 * (finish - start) / rate

    best = huge(best)
    wide_best = huge(best)
    do round = 1, rounds
      call system_clock(start)
      do i = 1, columns
        call net%predict(wide_x(:, i), wide_y(:, i))
      end do
      call keep_best(start, wide_best)
      do side = 0, forms
        call system_clock(start)
        do i = 1, columns
          if (side == 0) then
            call net%predict(x(:, i), y(:, i, side))
          else if (is_cell) then
            call cell_column(side, x(:, i), y(:, i, side))
          else if (is_tiny) then
            call tiny_column(side, x(:, i), y(:, i, side))
          else
            call convection_column(side, x(:, i), y(:, i, side))
          end if
        end do
        call keep_best(start, best(side))
      end do
    end do

    if (any(wide_y /= y(:, :, 0))) error stop "float64 arrays give other results"
    do side = 1, forms
      if (.not. all(abs(y(:, :, side) - y(:, :, 0)) <= 1e-5_real32 * maxval(abs(y(:, :, side))))) error stop "the sides disagree"
    end do
    print "('| ', a, 6(' |', f7.1), ' |', f6.2, ' |', f5.1, ' |')", name, best(0), wide_best, best(1:), &
      minval(best(1:)) / best(0), loading
  end subroutine compare

end program column
