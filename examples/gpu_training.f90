!> Lists the devices, and trains a small CNN on the one that its argument names, such as "cuda" or "opencl:1". The
!> network learns whether a field varies along x or along y. Only `device=` differs from a program for the CPU.
program gpu_training
  use neurtran, only: adam, conv2d, dense, flatten, input, maxpool2d, network, neurtran_device, neurtran_devices
  implicit none(type, external)

  integer, parameter :: side = 10, samples = 576, for_training = 512
  type(neurtran_device), allocatable :: devices(:)
  type(network) :: net
  real, allocatable :: fields(:, :, :, :)
  real :: profile(side), accuracy
  integer :: axes(samples), i
  character(64) :: device

  allocate (devices, source=neurtran_devices())
  print "(a)", "cpu"
  do i = 1, size(devices)
    print "(a, t12, a, ', ', i0, ' MiB')", trim(devices(i)%name), trim(devices(i)%model), devices(i)%memory_bytes/2**20
  end do
  deallocate (devices)
  call get_command_argument(1, device)
  if (device == "") stop "Name one of these to train on it."

  allocate (fields(side, side, 1, samples))
  call random_init(repeatable=.true., image_distinct=.false.)
  call random_number(fields)
  do i = 1, samples
    axes(i) = 1 + mod(i, 2)
    call random_number(profile)
    fields(:, :, 1, i) = 0.5*fields(:, :, 1, i) + spread(2*profile - 1, 3 - axes(i), side)
  end do

  call net%init([input([side, side, 1]), conv2d(8, 3, activation="relu"), maxpool2d(2), flatten(), dense(2)], device=device)
  call net%compile("cross_entropy", adam(1e-2), metrics="accuracy")
  call net%fit(fields(:, :, :, :for_training), axes(:for_training), epochs=5, batch_size=64)
  call net%evaluate(fields(:, :, :, for_training + 1:), axes(for_training + 1:), batch_size=64, metrics="accuracy", &
                    scores=accuracy)
  print "(3a, i0, a)", "Trained on ", net%device(), ", the network gets ", nint(100*accuracy), "% of new fields right."
  if (.not. accuracy >= 0.95) error stop "It should get at least 95% right"
  deallocate (fields)
end program gpu_training
