!> Arrays that intrinsics have allocated are taken. gfortran leaves a part of their descriptors as it finds it, which here looks
!> like the spacing of a component.
program allocated_arrays_test
  use, intrinsic :: iso_fortran_env, only: int64
  use hosts, only: build_identity, litter_the_stack, use_allocated_arrays
  use neurtran, only: network
  implicit none(type, external)

  type(network) :: net
  integer(int64) :: leftover
  integer :: samples

  call build_identity(net)
  do leftover = 0, 64, 8
    do samples = 50, 500050, 500000  ! The larger array gets pages of its own.
      call litter_the_stack(leftover)
      call use_allocated_arrays(net, samples)
    end do
  end do
end program allocated_arrays_test
