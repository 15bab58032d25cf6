!> The mask, the weights and the fill value of a pooling, on their way to the core.
module neurtran_cells
  use, intrinsic :: iso_c_binding, only: c_int64_t, c_loc
  use neurtran_abi, only: c_cells, c_view
  use neurtran_descriptions, only: description, number_in
  use neurtran_views, only: is_refused_view
  implicit none(type, external)
  private
  public :: cell_views, cells_to_c, is_refused_cells

  type :: cell_views
    type(c_view), allocatable :: mask, weights
  end type cell_views

contains

  !> The result points into `views`. A `fill` that is not a number is a complaint of `owner`.
  recursive function cells_to_c(views, fill, owner) result(c)
    type(cell_views), intent(in), target :: views
    class(*), intent(in), optional :: fill
    type(description), intent(inout) :: owner
    type(c_cells) :: c

    if (allocated(views%mask)) c%mask = c_loc(views%mask)
    if (allocated(views%weights)) c%weights = c_loc(views%weights)
    if (present(fill)) c%fill = number_in(owner, "fill", fill)
  end function cells_to_c

  recursive logical function is_refused_cells(views, stat, errmsg, network)
    type(cell_views), intent(in) :: views
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    integer(c_int64_t), intent(in), optional :: network
    type(c_view) :: both(2)

    if (allocated(views%mask)) both(1) = views%mask
    if (allocated(views%weights)) both(2) = views%weights
    is_refused_cells = is_refused_view(both, stat, errmsg, network)
  end function is_refused_cells

end module neurtran_cells
