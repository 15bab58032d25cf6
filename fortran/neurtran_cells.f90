!> The mask, the weights and the fill value of a pooling, on their way to the core.
module neurtran_cells
  use, intrinsic :: iso_c_binding, only: c_loc
  use neurtran_abi, only: c_cells, c_view
  use neurtran_descriptions, only: description, number_in
  implicit none(type, external)
  private
  public :: cell_views, cells_to_c

  type :: cell_views
    type(c_view), allocatable :: mask, weights
  end type cell_views

contains

  !> The result points into `views`. A `fill` that is not a number is a complaint of `owner`.
  function cells_to_c(views, fill, owner) result(c)
    type(cell_views), intent(in), target :: views
    class(*), intent(in), optional :: fill
    type(description), intent(inout) :: owner
    type(c_cells) :: c

    if (allocated(views%mask)) c%mask = c_loc(views%mask)
    if (allocated(views%weights)) c%weights = c_loc(views%weights)
    if (present(fill)) c%fill = number_in(owner, "fill", fill)
  end function cells_to_c

end module neurtran_cells
