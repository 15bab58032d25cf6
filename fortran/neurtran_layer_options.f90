!> The type of a layer, and how its constructors turn their arguments into the core's attributes.
module neurtran_layer_options
  use, intrinsic :: iso_fortran_env, only: real64
  use neurtran_descriptions, only: complain, description, number_in, read_per_axis, set_numbers, set_per_axis, set_scalar, &
    set_text
  implicit none(type, external)
  private
  public :: neurtran_layer, description_of, layer_from, set_axis, set_edges, set_init, set_order, set_padding

  !> Describes a layer, as `dense` and the other constructors return it. It is a plain value, which owns nothing.
  type :: neurtran_layer
    private
    type(description) :: is
  end type neurtran_layer

contains

  elemental function description_of(layer)
    type(neurtran_layer), intent(in) :: layer
    type(description) :: description_of

    description_of = layer%is
  end function description_of

  recursive function layer_from(given) result(layer)
    type(description), intent(in) :: given
    type(neurtran_layer) :: layer

    layer%is = given
  end function layer_from

  !> A rule such as "same", or the cells for all the `axes` or for each.
  recursive subroutine set_padding(is, padding, axes)
    type(description), intent(inout) :: is
    class(*), intent(in), optional :: padding(..)
    integer, intent(in) :: axes

    if (.not. present(padding)) return
    select rank (padding)
    rank (0)
      select type (padding)
      type is (character(*))
        call set_text(is, "padding", padding)
        return
      end select
    end select
    call set_per_axis(is, "pads", padding, axes)
  end subroutine set_padding

  !> Sets an attribute from the option `name`. Fortran's axis `k` is the core's `-k`.
  recursive subroutine set_axis(is, attribute, option, name)
    type(description), intent(inout) :: is
    character(*), intent(in) :: attribute, name
    class(*), intent(in), optional :: option
    real(real64) :: axis

    if (.not. present(option)) return
    axis = number_in(is, name, option)
    if (axis < 1) call complain(is, name//" must be at least 1")
    call set_numbers(is, attribute, [-axis])
  end subroutine set_axis

  !> An order of the axes, which count from 1 and from the innermost here.
  recursive subroutine set_order(is, name, order)
    type(description), intent(inout) :: is
    character(*), intent(in) :: name
    class(*), intent(in) :: order(..)
    real(real64), allocatable :: axes(:)  ! gfortran 12 crashes on the automatic array.

    allocate (axes(size(order)))
    call read_per_axis(is, name, order, axes)
    call set_numbers(is, name, size(axes) - axes)
  end subroutine set_order

  recursive subroutine set_edges(is, edges)
    type(description), intent(inout) :: is
    character(*), intent(in), optional :: edges

    if (present(edges)) call set_text(is, "edges", words_reversed(edges))
  end subroutine set_edges

  !> From Fortran's order of the axes to the core's.
  pure recursive function words_reversed(text) result(reversed)
    character(*), intent(in) :: text
    character(len(text)) :: reversed
    integer :: first, last

    reversed = ""
    last = len(text)
    do while (last > 0)
      first = scan(text(:last), " ,"//achar(9), back=.true.) + 1
      reversed(len(text) - last + 1:len(text) - first + 1) = text(first:last)
      last = first - 2
    end do
  end function words_reversed

  !> Sets the option `name`, such as "init" or "bias_init", to the name of a rule for initial weights or to a number.
  recursive subroutine set_init(is, name, option)
    type(description), intent(inout) :: is
    character(*), intent(in) :: name
    class(*), intent(in), optional :: option
    character(32) :: digits

    if (.not. present(option)) return
    select type (option)
    type is (character(*))
      call set_text(is, name, option)
    class default
      write (digits, "(es25.17e3)") number_in(is, name, option)
      call set_text(is, name, adjustl(digits))
    end select
  end subroutine set_init

end module neurtran_layer_options
