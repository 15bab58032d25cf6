!> Data-parallel training and split fields, over the host's MPI communicator.
module neurtran_mpi
  use, intrinsic :: iso_c_binding, only: c_int32_t, c_int64_t, c_null_ptr, c_ptr
  use, intrinsic :: iso_fortran_env, only: int32, int64
  use mpi_f08, only: mpi_comm
  use neurtran_abi, only: c_subdomain
  use neurtran_networks, only: handle_of, network
  use neurtran_results, only: report
  use neurtran_subdomains, only: subdomain_of
  implicit none(type, external)
  private
  public :: neurtran_distribute, neurtran_decompose

  !> Gives every rank the network of rank 0, with its training state. From then on all the ranks train, evaluate and save
  !> together, each with its own samples. `comm` is from `mpi` or from `mpi_f08`; without it, the network is on its own again.
  interface neurtran_distribute
    module procedure distribute_i32, distribute_i64, distribute_f08
  end interface neurtran_distribute

  !> Gives every rank the network of rank 0, for a field of the extents `field` that is split among the ranks. This rank holds
  !> the cells from `first` to `last`, or none if any `last` is less than its `first`. All the ranks then train, evaluate, save,
  !> predict and differentiate together, each on its subdomain of the same samples, with no halo.
  interface neurtran_decompose
    module procedure decompose_i32, decompose_i64, decompose_f08
  end interface neurtran_decompose

  interface
    integer(c_int32_t) function neurtran_network_decompose_mpi_fortran(network, ranks, own) bind(c)
      import :: c_int32_t, c_int64_t, c_subdomain
      implicit none(type, external)
      integer(c_int64_t), value :: network, ranks
      type(c_subdomain), intent(in) :: own
    end function neurtran_network_decompose_mpi_fortran

    integer(c_int32_t) function neurtran_network_distribute(network, ranks) bind(c)
      import :: c_int32_t, c_int64_t, c_ptr
      implicit none(type, external)
      integer(c_int64_t), value :: network
      type(c_ptr), value :: ranks
    end function neurtran_network_distribute

    integer(c_int32_t) function neurtran_network_distribute_mpi_fortran(network, ranks) bind(c)
      import :: c_int32_t, c_int64_t
      implicit none(type, external)
      integer(c_int64_t), value :: network, ranks
    end function neurtran_network_distribute_mpi_fortran
  end interface

contains

  recursive subroutine distribute_i32(net, comm, stat, errmsg)
    class(network), intent(inout) :: net
    integer(int32), intent(in), optional :: comm
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg

    if (present(comm)) then
      call distribute_i64(net, int(comm, int64), stat, errmsg)
    else
      call report(neurtran_network_distribute(handle_of(net), c_null_ptr), stat, errmsg)
    end if
  end subroutine distribute_i32

  recursive subroutine distribute_i64(net, comm, stat, errmsg)
    class(network), intent(inout) :: net
    integer(int64), intent(in) :: comm
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call report(neurtran_network_distribute_mpi_fortran(handle_of(net), comm), stat, errmsg)
  end subroutine distribute_i64

  recursive subroutine distribute_f08(net, comm, stat, errmsg)
    class(network), intent(inout) :: net
    type(mpi_comm), intent(in) :: comm
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call distribute_i64(net, int(comm%mpi_val, int64), stat, errmsg)
  end subroutine distribute_f08

  recursive subroutine decompose_i32(net, comm, field, first, last, periodic, stat, errmsg)
    class(network), intent(inout) :: net
    integer(int32), intent(in) :: comm
    class(*), intent(in) :: field(:), first(:), last(:)
    class(*), intent(in), optional :: periodic(:)
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call decompose_i64(net, int(comm, int64), field, first, last, periodic, stat, errmsg)
  end subroutine decompose_i32

  recursive subroutine decompose_i64(net, comm, field, first, last, periodic, stat, errmsg)
    class(network), intent(inout) :: net
    integer(int64), intent(in) :: comm
    class(*), intent(in) :: field(:), first(:), last(:)
    class(*), intent(in), optional :: periodic(:)
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call report(neurtran_network_decompose_mpi_fortran(handle_of(net), comm, subdomain_of(field, first, last, periodic)), &
                stat, errmsg)
  end subroutine decompose_i64

  recursive subroutine decompose_f08(net, comm, field, first, last, periodic, stat, errmsg)
    class(network), intent(inout) :: net
    type(mpi_comm), intent(in) :: comm
    class(*), intent(in) :: field(:), first(:), last(:)
    class(*), intent(in), optional :: periodic(:)
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call decompose_i64(net, int(comm%mpi_val, int64), field, first, last, periodic, stat, errmsg)
  end subroutine decompose_f08

end module neurtran_mpi
