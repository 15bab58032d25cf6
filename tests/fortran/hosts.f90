!> A host's own types, and small networks whose results need no reference.
module hosts
  use checks, only: check
  use neurtran, only: add_layer, dense, input, layer_graph, network
  implicit none(type, external)
  private
  public :: cell, view, fresh_cells, q_values, point_at, build_identity, build_sums, check_cells, is_explained

  type :: cell
    real :: t, q, rain
    logical :: is_wet
    integer :: kind
  end type cell

  type :: view
    real, pointer :: q(:, :) => null(), rain(:, :) => null()
  end type view

  real, parameter :: q_values(2, 3) = reshape([1, 2, 3, 4, 5, 6], [2, 3])

contains

  function fresh_cells() result(cells)
    type(cell) :: cells(2, 3)

    cells = cell(300, 0, -1, .false., 7)
    cells%q = q_values
    cells%is_wet = q_values > 2
  end function fresh_cells

  !> The caller's compiler cannot see that these point to components.
  subroutine point_at(cells, q, rain)
    type(cell), intent(in), target :: cells(:, :)
    real, intent(out), pointer :: q(:, :), rain(:, :)

    q => cells%q
    rain => cells%rain
  end subroutine point_at

  !> y = x, for two numbers.
  subroutine build_identity(net)
    type(network), intent(inout) :: net

    call net%init([input([2], name="x"), dense(2, init="identity", name="y")])
  end subroutine build_identity

  !> heating = t + q, and rain = q by way of six parameters.
  subroutine build_sums(net)
    type(network), intent(inout) :: net
    type(layer_graph) :: g

    associate (t => g%add(input([2], name="t")), q => g%add(input([2], name="q")))
      call g%output(g%add(add_layer(), [t, q]), "heating")
      call g%output(g%add(dense(2, init="identity"), q), "rain")
    end associate
    call net%init(g)
  end subroutine build_sums

  !> Nothing but `rain` may differ from fresh cells.
  subroutine check_cells(cells, rain, what)
    type(cell), intent(in) :: cells(2, 3)
    real, intent(in) :: rain(2, 3)
    character(*), intent(in) :: what

    call check(all(cells%t == 300 .and. cells%q == q_values .and. (cells%is_wet .eqv. q_values > 2) .and. cells%kind == 7), &
               what//" leaves the other components alone")
    call check(all(cells%rain == rain), what)
  end subroutine check_cells

  !> Whether a call has failed, which it may only with a message that names the cause.
  logical function is_explained(stat, errmsg)
    integer, intent(in) :: stat
    character(*), intent(in) :: errmsg

    is_explained = stat /= 0
    if (is_explained) call check(stat == 1 .and. index(errmsg, "component") > 0, "the error names a component: "//trim(errmsg))
  end function is_explained

end module hosts
