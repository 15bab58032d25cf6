!> A program that only adds `device=` gets the CPU's results. It is also built as a host that traps.
program devices_test
  use, intrinsic :: ieee_arithmetic, only: ieee_get_halting_mode, ieee_invalid, ieee_is_nan
  use, intrinsic :: iso_fortran_env, only: int32, real32, real64
  use checks, only: check, check_error, wiggles
  use neurtran, only: adam, dense, input, maxpool2d, network, neurtran_device, neurtran_devices, neurtran_set_verbosity, &
    pool_backward, pool_forward, sgd, unpool_backward, unpool_forward
  use own_device, only: test_device
  implicit none(type, external)

  integer, parameter :: invalid_argument = 1, unsupported = 2, not_finite = 6, device_error = 8
  integer(int32), parameter :: labels(6) = int([1, 3, 2, 2, 3, 1], int32)
  real(real32) :: x(4, 6)
  character(64) :: device
  character(500) :: errmsg
  logical(kind(ieee_is_nan(0.0_real32))) :: halts_before, halts_after
  integer :: stat

  call ieee_get_halting_mode(ieee_invalid, halts_before)
  device = test_device()
  call neurtran_set_verbosity(1)
  x = reshape(real(wiggles(size(x)), real32), shape(x))
  call devices_are_listed()
  call inference_matches_the_cpu()
  call training_finds_a_plane()
  call a_checkpoint_moves_both_ways()
  call pooling_counts_from_one()
  call errors_leave_the_network_usable()
  call ieee_get_halting_mode(ieee_invalid, halts_after)
  call check(logical(halts_after .eqv. halts_before), "the host keeps its traps")

contains

  subroutine build(net, place, tf32)
    type(network), intent(inout) :: net
    character(*), intent(in) :: place
    logical, intent(in), optional :: tf32

    call net%init([input([4]), dense(5, activation="tanh"), dense(3)], seed=1, device=place, tf32=tf32)
    call net%compile("cross_entropy", adam(1e-2))
  end subroutine build

  function outputs_of(net) result(y)
    type(network), intent(in) :: net
    real(real32) :: y(3, 6)

    call net%predict(x, y)
  end function outputs_of

  subroutine devices_are_listed()
    type(neurtran_device), allocatable :: devices(:)

    allocate (devices, source=neurtran_devices(stat))
    call check(stat == 0 .and. count(devices%name == device) == 1, "the device is listed")
    call check(all(devices%model /= "" .and. devices%memory_bytes > 0), "each has a model and memory")
  end subroutine devices_are_listed

  subroutine inference_matches_the_cpu()
    type(network) :: net, copy, cpu
    real(real32) :: expected(3, 6), column(3)
    real(real64) :: by_level(6, 3)

    call build(cpu, "cpu")
    call build(net, device)
    copy = net
    call check(cpu%device() == "cpu", "a network knows that it is on the CPU")
    call check(copy%device() == device, "a copy stays on the device")
    expected = outputs_of(cpu)
    call check(all(abs(outputs_of(copy) - expected) < 1e-5), "a batch")
    call net%predict(x(:, 2), column)
    call check(all(abs(column - expected(:, 2)) < 1e-5), "a column")
    call net%predict(real(transpose(x), real64), by_level, batch_first=.true.)
    call check(all(abs(transpose(by_level) - expected) < 1e-5), "float64 arrays with the samples first")
    call build(net, device, tf32=.true.)
    call check(all(abs(outputs_of(net) - expected) < 1e-2), "TF32")
  end subroutine inference_matches_the_cpu

  subroutine training_finds_a_plane()
    real(real32), parameter :: plane(5) = real([2.0, -1.0, 0.5, 3.0, 0.25], real32)
    type(network) :: net
    real(real32) :: corners(4, 6), y(1, 6), found(5)
    integer :: i

    corners = 0
    corners(:, 5) = -1
    do i = 1, 4
      corners(i, i) = 2
    end do
    y(1, :) = matmul(plane(:4), corners) + plane(5)
    call net%init([input([4]), dense(1)], device=device)
    call net%compile("mse", sgd(0.3))
    call net%fit(corners, y, epochs=100, batch_size=6)
    call net%get_parameters(found)
    call check(all(abs(found - plane) < 1e-4), "training finds the plane")
  end subroutine training_finds_a_plane

  subroutine a_checkpoint_moves_both_ways()
    character(64) :: places(3)
    type(network) :: net, cpu
    real(real64) :: loss, expected
    integer :: leg, step

    places = "cpu"
    places(2) = device
    call build(cpu, "cpu")
    call cpu%save("moved.h5")
    do leg = 1, size(places)
      call net%load("moved.h5", device=places(leg))
      call check(net%device() == places(leg), "load chooses the device")
      do step = 1, 3
        call cpu%train_step(x, labels, expected)
        call net%train_step(x, labels, loss)
        call check(abs(loss - expected) < 1e-5, "training goes on as it would on the CPU")
      end do
      call net%save("moved.h5")
    end do
    call check(all(abs(outputs_of(net) - outputs_of(cpu)) < 1e-5), "and ends with the same weights")
  end subroutine a_checkpoint_moves_both_ways

  subroutine pooling_counts_from_one()
    real(real32), parameter :: field(4, 2) = reshape(real([1, 8, 3, 2, 5, 4, 7, 6], real32), [4, 2])
    real(real32), parameter :: peaks(4, 2) = reshape(real([0, 8, 0, 0, 0, 0, 7, 0], real32), [4, 2])
    real(real32) :: maxima(2, 1), back(4, 2)
    integer(int32) :: places(2, 1)

    call pool_forward(maxpool2d(2), field, maxima, places, device=device)
    call check(all(nint(maxima(:, 1)) == [8, 7] .and. places(:, 1) == [2, 7]), "maxima and their places")
    call pool_backward(maxpool2d(2), maxima, back, places, device=device)
    call check(all(back == peaks), "the backward pass")
    call unpool_forward(maxpool2d(2), 2*maxima, back, places, device=device)
    call check(all(back == 2*peaks), "unpooling")
    call unpool_backward(maxpool2d(2), -field, maxima, places, device=device)
    call check(all(nint(maxima(:, 1)) == [-8, -7]), "its backward pass")
    call pool_forward(maxpool2d(2), field, maxima, device="opencl:9999", stat=stat, errmsg=errmsg)
    call check_error(stat, device_error, errmsg, "there is no device 'opencl:9999'")
  end subroutine pooling_counts_from_one

  subroutine errors_leave_the_network_usable()
    type(network) :: net
    real(real32) :: before(3, 6), y(3, 6), wild(4, 6)

    call build(net, device)
    before = outputs_of(net)
    call net%init([input([4]), dense(2)], device="cuda:9999", stat=stat, errmsg=errmsg)
    call check_error(stat, device_error, errmsg, "there is no device 'cuda:9999'")
    call net%init([input([4]), dense(2)], device=device, tf32="perhaps", stat=stat, errmsg=errmsg)
    call check_error(stat, invalid_argument, errmsg, "tf32")
    call net%init([input([4]), dense(2)], bfloat16=.true., stat=stat, errmsg=errmsg)
    call check_error(stat, unsupported, errmsg, "bfloat16 needs the tensor cores")
    call net%predict(x(:3, :), y, stat, errmsg)
    call check_error(stat, invalid_argument, errmsg, "(3, 6)")
    call net%train_step(x, labels + 1_int32, stat=stat, errmsg=errmsg)
    call check_error(stat, invalid_argument, errmsg, "label")

    wild = huge(wild)
    wild(1, 1) = transfer(int(z"7fc00000", int32), wild(1, 1))
    call net%predict(wild, y)
    call check(logical(ieee_is_nan(y(1, 1))), "a NaN passes through")
    call net%train_step(wild, labels, stat=stat)
    call check(stat == not_finite, "training refuses it")
    call check(net%device() == device, "the network stays on its device")
    call check(all(outputs_of(net) == before), "and is as it was")
  end subroutine errors_leave_the_network_usable

end program devices_test
