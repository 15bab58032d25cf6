!> The calls for derivatives, on a network's handle, and the type `neurtran_linearization`.
module neurtran_derivatives
  use, intrinsic :: iso_c_binding, only: c_associated, c_double, c_int32_t, c_int64_t, c_loc, c_null_char, c_null_ptr, c_ptr
  use, intrinsic :: iso_fortran_env, only: real64
  use neurtran_abi, only: c_attribute, neurtran_linearization_copy, neurtran_linearization_destroy, &
    neurtran_network_hessian_product, neurtran_network_jacobian, neurtran_network_linearize, neurtran_network_optimize_input, &
    neurtran_network_tangent_at, neurtran_network_tangent_many
  use neurtran_arrays, only: call_stream, neurtran_array
  use neurtran_descriptions, only: complain, description, is_refused, max_attributes, number_in, to_c
  use neurtran_lists, only: is_refused_list, listed
  use neurtran_optimizers, only: neurtran_optimizer, optimizer_description
  use neurtran_results, only: is_real, refuse, report, store_real
  implicit none(type, external)
  private
  public :: neurtran_linearization, differentiate, differentiate_at, differentiate_twice, find_jacobian, find_linearization
  public :: find_input

  !> Holds the forward pass that `linearize` keeps for `tangent` and `adjoint`. It is owned and copied as a `network` is.
  type :: neurtran_linearization
    private
    integer(c_int64_t) :: handle = 0
    type(c_ptr) :: owner = c_null_ptr
  contains
    procedure :: destroy
    procedure, private :: assign
    generic :: assignment(=) => assign
    final :: finalize
  end type neurtran_linearization

contains

  recursive subroutine differentiate(c_call, handle, x, seeds, results, stat, errmsg, batch_first)
    procedure(neurtran_network_tangent_many) :: c_call
    integer(c_int64_t), intent(in) :: handle
    type(neurtran_array), intent(in) :: x(..), seeds(..), results(..)
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    class(*), intent(in), optional :: batch_first
    type(listed), target :: a, b, c
    type(call_stream) :: stream

    stream%network = handle
    if (is_refused_list(x, a, stream, stat, errmsg, batch_first, are_inputs=.true.)) return
    if (is_refused_list(seeds, b, stream, stat, errmsg, batch_first)) return
    if (is_refused_list(results, c, stream, stat, errmsg, batch_first)) return
    call report(c_call(handle, a%views, a%count, b%views, b%count, c%views, c%count, stream%handle), stat, errmsg)
  end subroutine differentiate

  recursive subroutine differentiate_at(c_call, handle, point, seeds, results, stat, errmsg, batch_first)
    procedure(neurtran_network_tangent_at) :: c_call
    integer(c_int64_t), intent(in) :: handle
    type(neurtran_linearization), intent(in) :: point
    type(neurtran_array), intent(in) :: seeds(..), results(..)
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    class(*), intent(in), optional :: batch_first
    type(listed), target :: a, b
    type(call_stream) :: stream

    if (is_refused_list(seeds, a, stream, stat, errmsg, batch_first)) return
    if (is_refused_list(results, b, stream, stat, errmsg, batch_first)) return
    call report(c_call(handle, point%handle, a%views, a%count, b%views, b%count, stream%handle), stat, errmsg)
  end subroutine differentiate_at

  recursive subroutine differentiate_twice(handle, x, dy, dx, product, stat, errmsg, batch_first)
    integer(c_int64_t), intent(in) :: handle
    type(neurtran_array), intent(in) :: x(..), dy(..), dx(..), product(..)
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    class(*), intent(in), optional :: batch_first
    type(listed), target :: a, b, c, d
    type(call_stream) :: stream

    stream%network = handle
    if (is_refused_list(x, a, stream, stat, errmsg, batch_first, are_inputs=.true.)) return
    if (is_refused_list(dy, b, stream, stat, errmsg, batch_first)) return
    if (is_refused_list(dx, c, stream, stat, errmsg, batch_first)) return
    if (is_refused_list(product, d, stream, stat, errmsg, batch_first)) return
    call report(neurtran_network_hessian_product(handle, a%views, a%count, b%views, b%count, c%views, c%count, d%views, d%count, &
                                                 stream%handle), stat, errmsg)
  end subroutine differentiate_twice

  recursive subroutine find_jacobian(handle, x, matrices, output, input, stat, errmsg, batch_first)
    integer(c_int64_t), intent(in) :: handle
    type(neurtran_array), intent(in) :: x(..), matrices(..)
    character(*), intent(in), optional :: output, input
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    class(*), intent(in), optional :: batch_first
    type(listed), target :: a, b
    type(call_stream) :: stream
    character(256) :: names(2)

    names = ""
    if (present(output)) names(1) = output
    if (present(input)) names(2) = input
    if (is_refused_list(x, a, stream, stat, errmsg, batch_first, are_inputs=.true.)) return
    if (is_refused_list(matrices, b, stream, stat, errmsg, batch_first)) return
    if (b%count /= 1) then
      call refuse("jacobian: matrices must be one array", stat, errmsg)
      return
    end if
    call report(neurtran_network_jacobian(handle, a%views, a%count, b%views(1), trim(names(1))//c_null_char, &
                                          trim(names(2))//c_null_char, 1_c_int32_t, stream%handle), stat, errmsg)
  end subroutine find_jacobian

  recursive subroutine find_linearization(handle, x, point, y, with_parameters, stat, errmsg, batch_first)
    integer(c_int64_t), intent(in) :: handle
    type(neurtran_array), intent(in) :: x(..)
    type(neurtran_linearization), intent(inout) :: point
    type(neurtran_array), intent(in), optional :: y(..)
    class(*), intent(in), optional :: with_parameters
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    class(*), intent(in), optional :: batch_first
    type(listed), target :: a, b
    type(call_stream) :: stream
    type(description) :: options
    integer(c_int64_t) :: created
    integer(c_int32_t) :: flag, status

    flag = 0
    if (present(with_parameters)) then
      if (number_in(options, "with_parameters", with_parameters) /= 0) flag = 1
    end if
    if (is_refused(options, "linearize", stat, errmsg)) return
    if (is_refused_list(x, a, stream, stat, errmsg, batch_first, are_inputs=.true.)) return
    if (is_refused_list(y, b, stream, stat, errmsg, batch_first)) return
    status = neurtran_network_linearize(handle, a%views, a%count, b%views, b%count, flag, created, stream%handle)
    if (status == 0) call adopt(point, created)
    call report(status, stat, errmsg)
  end subroutine find_linearization

  recursive subroutine find_input(handle, x, y, loss, optimizer, steps, fixed, final_loss, stat, errmsg, batch_first)
    integer(c_int64_t), intent(in) :: handle
    type(neurtran_array), intent(in) :: x(..), y(..)
    character(*), intent(in) :: loss
    type(neurtran_optimizer), intent(in) :: optimizer
    class(*), intent(in) :: steps
    type(neurtran_array), intent(in), optional :: fixed(..)
    class(*), intent(inout), optional :: final_loss
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    class(*), intent(in), optional :: batch_first
    type(listed), target :: a, b, c
    type(call_stream) :: stream
    type(description), target :: rule
    type(c_attribute), target :: attributes(max_attributes)
    real(c_double) :: count, found
    integer(c_int32_t) :: status

    rule = optimizer_description(optimizer)
    count = number_in(rule, "steps", steps)
    if (count /= aint(count) .or. abs(count) > 2.0_real64**53) call complain(rule, "steps must be a whole number")
    if (.not. is_real(final_loss)) call complain(rule, "final_loss must be real32 or real64")
    if (size(x) /= 1) call complain(rule, "x must be one array; fixed holds the other inputs")
    if (is_refused(rule, "optimize_input", stat, errmsg)) return
    if (is_refused_list(x, a, stream, stat, errmsg, batch_first)) return
    if (is_refused_list(y, b, stream, stat, errmsg, batch_first)) return
    if (is_refused_list(fixed, c, stream, stat, errmsg, batch_first, are_inputs=.true.)) return
    status = neurtran_network_optimize_input(handle, a%views(1), b%views, b%count, c%views, c%count, trim(loss)//c_null_char, &
                                             to_c(rule, attributes), int(count, c_int64_t), found, stream%handle)
    if (status == 0) call store_real(found, final_loss)
    call report(status, stat, errmsg)
  end subroutine find_input

  !> Frees the stored forward pass now, as leaving its scope would.
  recursive subroutine destroy(self)
    class(neurtran_linearization), intent(inout) :: self

    call adopt(self, 0_c_int64_t)
  end subroutine destroy

  impure elemental subroutine assign(self, other)
    class(neurtran_linearization), intent(inout) :: self
    type(neurtran_linearization), intent(in) :: other

    call adopt(self, copy_of(other%handle))
  end subroutine assign

  recursive integer(c_int64_t) function copy_of(handle)
    integer(c_int64_t), intent(in) :: handle

    copy_of = 0
    if (handle /= 0) call report(neurtran_linearization_copy(handle, copy_of))
  end function copy_of

  impure elemental subroutine finalize(self)
    type(neurtran_linearization), intent(inout) :: self

    call adopt(self, 0_c_int64_t)
  end subroutine finalize

  recursive subroutine adopt(self, handle)
    type(neurtran_linearization), intent(inout), target :: self
    integer(c_int64_t), intent(in) :: handle

    if (c_associated(self%owner, c_loc(self%handle))) call neurtran_linearization_destroy(self%handle)
    self%handle = handle
    self%owner = c_loc(self%handle)
  end subroutine adopt

end module neurtran_derivatives
