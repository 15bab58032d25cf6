!> A host's own types, and small networks whose results need no reference.
module hosts
  use, intrinsic :: iso_fortran_env, only: int64
  use checks, only: check
  use neurtran, only: add_layer, dense, input, layer_graph, network, neurtran_array, neurtran_copies
  implicit none(type, external)
  private
  public :: cell, view, fresh_cells, q_values, point_at, build_identity, build_sums, check_cells, is_explained
  public :: litter_the_stack, use_allocated_arrays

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

  subroutine litter_the_stack(leftover)
    integer(int64), intent(in) :: leftover
    integer(int64), volatile :: words(2000)

    words = leftover
  end subroutine litter_the_stack

  subroutine allocate_by_intrinsics(x, extents, samples)
    real, allocatable, intent(out) :: x(:, :)
    integer, allocatable, intent(out) :: extents(:)
    integer, intent(in) :: samples
    integer :: ones(7)

    ones = 1
    x = spread(q_values(:, 2), 2, samples)
    extents = pack(ones, ones > 0)
  end subroutine allocate_by_intrinsics

  !> `net` is the identity.
  subroutine use_allocated_arrays(net, samples)
    type(network), intent(in) :: net
    integer, intent(in) :: samples
    real, allocatable :: x(:, :)
    real, allocatable, target :: held(:, :), y(:, :)
    integer, allocatable :: extents(:)
    type(neurtran_copies) :: list
    type(network) :: other

    call allocate_by_intrinsics(x, extents, samples)
    call allocate_by_intrinsics(held, extents, samples)
    allocate (y(2, samples), source=0.0)
    call net%predict(x, y)
    call check(all(y == x), "an array that an intrinsic has allocated")
    y = 0
    call net%predict(x(:, 2), y(:, 2))
    call net%predict(x(:, 3:), y(:, 3:))
    call check(all(y(:, 2:) == x(:, 2:)), "its sections")
    call net%predict([neurtran_array(held)], [neurtran_array(y)])
    call check(all(y == x), "such an array in a list")
    y = 0
    call list%put(1, x)
    call list%get(1, y)
    call check(all(y == x), "its copy")
    call other%init([input(extents)])
    call check(all(other%input_shape() == extents), "such an array as an option")
  end subroutine use_allocated_arrays

end module hosts
