! The measurements of generated.py. The sides take turns on the same columns, and each keeps its best turn.
program generated
  use, intrinsic :: iso_fortran_env, only: int64, real32, real64
  use network, only: network_adjoint, network_load, network_predict, network_predict_block, network_self_test, network_tangent
  use peer, only: by_hand, inputs, outputs, read_weights
  implicit none (type, external)

  integer, parameter :: columns = 512, rounds = 300, forms = 4
  integer, parameter :: predict = forms + 1, in_blocks = forms + 2, tangent = forms + 3, adjoint = forms + 4
  real(real32), allocatable :: x(:, :), dx(:, :), y(:, :, :), across(:, :), results(:, :)
  real(real64) :: best(adjoint)
  integer(int64) :: start, finish, rate
  integer :: unit, round, side

  call network_load()
  if (.not. network_self_test()) error stop "the self-test fails"
  open (newunit=unit, file="by_hand.weights", access="stream", action="read", status="old")
  call read_weights(unit)
  close (unit)
  allocate (x(inputs, columns), dx(inputs, columns), y(outputs, columns, tangent), results(columns, outputs))
  call random_number(x)
  x = 4 * x - 2
  across = transpose(x)

  best = huge(best)
  do round = 1, rounds
    do side = 1, adjoint
      call system_clock(start, rate)
      call run(side)
      call system_clock(finish)
      best(side) = min(best(side), 1e9_real64 * real(finish - start, real64) / real(rate * columns, real64))
    end do
  end do

  y(:, :, in_blocks) = transpose(results)
  do side = 2, in_blocks
    if (.not. all(abs(y(:, :, side) - y(:, :, 1)) <= 1e-5_real32 * maxval(abs(y(:, :, 1))))) error stop "the sides disagree"
  end do
  print "(2(f7.1, ' |'), f6.2, ' |', f7.1, ' |', 2(f6.2, ' |'))", best(predict), minval(best(:forms)), &
    minval(best(:forms)) / best(predict), best(in_blocks), best(tangent:adjoint) / best(predict)

contains

  subroutine run(which)
    integer, intent(in) :: which
    integer :: i

    select case (which)
    case (:forms)
      do i = 1, columns
        call by_hand(which, x(:, i), y(:, i, which))
      end do
    case (predict)
      do i = 1, columns
        call network_predict(x(:, i), y(:, i, which))
      end do
    case (in_blocks)
      call network_predict_block(across, results)
    case (tangent)
      do i = 1, columns
        call network_tangent(x(:, i), x(:, columns + 1 - i), y(:, i, which))
      end do
    case default
      do i = 1, columns
        call network_adjoint(x(:, i), y(:, i, 1), dx(:, i))
      end do
    end select
  end subroutine run

end program generated
