!> A U-Net on a field that the ranks have split, of which the second holds nothing.
program split_test
  use, intrinsic :: iso_fortran_env, only: real64
  use checks, only: check, check_error, wiggles
  use mpi_f08, only: mpi_comm_rank, mpi_comm_size, mpi_comm_world, mpi_finalize, mpi_init
  use neurtran, only: conv2d, input, maxpool2d, network, pool_backward, pool_forward, upsample_layer, avgpool2d
  use neurtran_mpi, only: neurtran_decompose
  implicit none(type, external)

  integer, parameter :: invalid_argument = 1, field(2) = [28, 12]
  type(network) :: whole, net
  real(real64) :: x(28, 12, 2), y(28, 12, 3), dx(28, 12, 2), smooth(28, 12, 2), spread_out(28, 12, 2)
  real(real64), allocatable :: own_y(:, :, :), own_dx(:, :, :)
  character(400) :: errmsg
  integer :: me, ranks, first, last, halo(2), multiple(2), stat

  call mpi_init()
  call mpi_comm_rank(mpi_comm_world, me)
  call mpi_comm_size(mpi_comm_world, ranks)
  x = reshape(wiggles(size(x)), shape(x))
  call whole%init([input([-1, -1, 2]), conv2d(16, [3, 1], padding="same", activation="gelu"), maxpool2d([2, 1]), &
                   conv2d(3, 3, padding="same"), upsample_layer([2, 1])], seed=1, dtype=real64, subdomains=.true.)
  call whole%reach([280, 120], halo, multiple)
  call check(all(halo == [4, 1]) .and. all(multiple == [2, 1]), "the reach is in Fortran's order of axes")
  call whole%predict(x, y)
  call whole%adjoint(x, y, dx)
  call pool_forward(avgpool2d(3, stride=1, padding="same"), x, smooth, mask=x(:, :, 1) > 0)
  call pool_backward(avgpool2d(3, stride=1, padding="same"), smooth, spread_out, mask=x(:, :, 1) > 0)

  first = 1 + cut(me)
  last = cut(me + 1)
  net = whole
  call neurtran_decompose(net, mpi_comm_world, field, [first, 1], [last + merge(1, 0, me == 0), 12], stat=stat, errmsg=errmsg)
  call check(stat == invalid_argument, "a box that is too long is an error on all the ranks")
  call neurtran_decompose(net, mpi_comm_world, field, [first, 1], [last, 12])
  allocate (own_y(first:last, 12, 3), own_dx(first:last, 12, 2))

  if (me == 1) then
    call net%predict(x(first:last, :, :), own_y, stat, errmsg, batch_first=2)
  else
    call net%predict(x(first:last, :, :), own_y, stat, errmsg)
  end if
  call check_error(stat, invalid_argument, errmsg, "on rank 1: batch_first must be a logical")

  call net%predict(x(first:last, :, :), own_y)
  call check(all(own_y == y(first:last, :, :)), "a prediction has the bits of one process")
  call net%adjoint(x(first:last, :, :), own_y, own_dx)
  call check(all(own_dx == dx(first:last, :, :)), "so has an adjoint")
  call pool_forward(avgpool2d(3, stride=1, padding="same"), x(first:last, :, :), own_dx, mask=x(first:last, :, 1) > 0, split=net)
  call check(all(abs(own_dx - smooth(first:last, :, :)) < 1e-14_real64), "a pooling reads across the cuts")
  call pool_backward(avgpool2d(3, stride=1, padding="same"), smooth(first:last, :, :), own_dx, mask=x(first:last, :, 1) > 0, &
                     split=net)
  call check(all(abs(own_dx - spread_out(first:last, :, :)) < 1e-14_real64), "so does its backward pass")
  deallocate (own_y, own_dx)
  call mpi_finalize()

contains

  !> The cells before a rank's box.
  integer function cut(rank)
    integer, intent(in) :: rank

    cut = field(1)*(rank - merge(1, 0, rank > 1))/(ranks - 1)
  end function cut

end program split_test
