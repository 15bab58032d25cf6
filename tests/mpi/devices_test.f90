!> Ranks that each use the test device train as one process does with the joined batch: on the CPU to rounding, and
!> on that device bit for bit.
program devices_test
  use, intrinsic :: iso_fortran_env, only: real32, real64
  use checks, only: check, wiggles
  use mpi_f08, only: mpi_comm_rank, mpi_comm_world, mpi_finalize, mpi_init
  use neurtran, only: batch_norm, dense, input, network, neurtran_set_verbosity, sgd
  use neurtran_mpi, only: neurtran_distribute
  use own_device, only: test_device
  implicit none(type, external)

  integer, parameter :: share = 6
  real(real32) :: x(4, 2*share), y(3, 2*share)
  real(real32), dimension(3, share) :: found, expected
  real(real64) :: loss, joined_loss
  type(network) :: net, alone, twin
  character(64) :: device
  integer :: me, first, last, step

  device = test_device()
  call mpi_init()
  call mpi_comm_rank(mpi_comm_world, me)
  call neurtran_set_verbosity(1)
  x = reshape(real(wiggles(size(x)), real32), shape(x))
  y = x(:3, :)*x(2:, :)
  first = me*share + 1
  last = first + share - 1

  call build(alone, 1, "cpu")
  call build(twin, 1, device)
  call build(net, 1 + me, device)
  call neurtran_distribute(net, mpi_comm_world)
  call check(net%device() == device, "each rank keeps its device")
  do step = 1, 3
    call alone%train_step(x, y, joined_loss)
    call twin%train_step(x, y)
    call net%train_step(x(:, first:last), y(:, first:last), loss)
    call check(abs(loss - joined_loss) < 1e-5, "the loss is that of the joined batch")
  end do
  call alone%fit(x, y, epochs=2, batch_size=2*share)
  call twin%fit(x, y, epochs=2, batch_size=2*share)
  call net%fit(x(:, first:last), y(:, first:last), epochs=2, batch_size=2*share)

  call alone%predict(x(:, :share), expected)
  call net%predict(x(:, :share), found)
  call check(all(abs(found - expected) < 1e-5), "the weights and the running statistics match one process")
  call twin%predict(x(:, :share), expected)
  call check(all(found == expected), "every rank has the bits of one process on the device")
  call twin%destroy()
  call net%destroy()
  call alone%destroy()
  call mpi_finalize()

contains

  subroutine build(built, seed, place)
    type(network), intent(inout) :: built
    integer, intent(in) :: seed
    character(*), intent(in) :: place

    call built%init([input([4]), dense(5, activation="tanh"), batch_norm(), dense(3)], seed=seed, device=place)
    call built%compile("mse", sgd(0.05, momentum=0.9), block_size=5)
  end subroutine build

end program devices_test
