!> The nodes of a `layer_graph`, and arithmetic on them. An expression is a formula, in which "#3" stands for a layer.
module neurtran_nodes
  use, intrinsic :: iso_fortran_env, only: int32, int64, real32, real64
  use neurtran_descriptions, only: description, has_complaint, number_in
  implicit none(type, external)
  private
  public :: layer_node, node_at, place_of, stamp_of, formula_of, joined

#define STEM(text) text

  !> Represents the result of a layer in a `layer_graph`, or an expression in such nodes and in numbers. It is a plain value,
  !> which is valid for that graph and its copies.
  type :: layer_node
    private
    integer :: place = 0  ! For an expression, that of its latest layer.
    integer(int64) :: stamp = 0  ! Tells it from the nodes at the same place in other graphs.
    integer(int64) :: family = 0  ! The stamp of its graph's first layer.
    character(800) :: formula = ""  ! "!" if it is too long, and "?" if it holds something else than a number.
  contains
    procedure, private :: plus, minus, times, over, power, negated
    procedure, private, pass(b) :: plus_r32, plus_r64, plus_i32, plus_i64
    procedure, private, pass(b) :: minus_r32, minus_r64, minus_i32, minus_i64
    procedure, private, pass(b) :: times_r32, times_r64, times_i32, times_i64
    procedure, private, pass(b) :: over_r32, over_r64, over_i32, over_i64
    procedure, private, pass(b) :: power_r32, power_r64, power_i32, power_i64
    generic :: operator(+) => plus, plus_r32, plus_r64, plus_i32, plus_i64
    generic :: operator(-) => minus, minus_r32, minus_r64, minus_i32, minus_i64, negated
    generic :: operator(*) => times, times_r32, times_r64, times_i32, times_i64
    generic :: operator(/) => over, over_r32, over_r64, over_i32, over_i64
    generic :: operator(**) => power, power_r32, power_r64, power_i32, power_i64
  end type layer_node

contains

  recursive type(layer_node) function node_at(place, stamp, family)
    integer, intent(in) :: place
    integer(int64), intent(in) :: stamp, family

    node_at%place = place
    node_at%stamp = stamp
    node_at%family = family
  end function node_at

  elemental integer function place_of(node)
    type(layer_node), intent(in) :: node

    place_of = node%place
  end function place_of

  elemental integer(int64) function stamp_of(node)
    type(layer_node), intent(in) :: node

    stamp_of = node%stamp
  end function stamp_of

  !> Blank for a layer's own result.
  recursive character(800) function formula_of(node)
    type(layer_node), intent(in) :: node

    formula_of = node%formula
  end function formula_of

  !> `opening`, and then the operands with `between` them, and a closing bracket.
  recursive function joined(opening, between, a, b, c) result(node)
    character(*), intent(in) :: opening, between
    class(*), intent(in) :: a
    class(*), intent(in), optional :: b, c
    type(layer_node) :: node
    logical :: has_node

    has_node = .false.
    call take(opening, a)
    if (present(b)) call take(between, b)
    if (present(c)) call take(between, c)
    call append(")")

  contains

    recursive subroutine take(before, operand)
      character(*), intent(in) :: before
      class(*), intent(in) :: operand
      type(description) :: checked
      character(32) :: digits

      call append(before)
      select type (operand)
      class is (layer_node)
        write (digits, "(a, i0)") "#", operand%place - 1
        if (operand%formula == "") call append(digits)
        call append(operand%formula)
        if (has_node .and. (operand%family /= node%family .or. node%place == 0)) then
          node%place = 0
        else if (operand%place > node%place) then
          node%place = operand%place
          node%stamp = operand%stamp
          node%family = operand%family
        end if
        has_node = .true.
      class default
        write (digits, "(a, g0.17, a)") "(", number_in(checked, "", operand), ")"
        call append(merge(digits, "?"//repeat(" ", 31), .not. has_complaint(checked)))
      end select
    end subroutine take

    recursive subroutine append(text)
      character(*), intent(in) :: text

      if (node%formula == "!" .or. node%formula == "?") return
      if (text == "!" .or. text == "?") then
        node%formula = text
      else if (len_trim(node%formula) + len_trim(text) > len(node%formula)) then
        node%formula = "!"
      else
        node%formula(len_trim(node%formula) + 1:) = text
      end if
    end subroutine append

  end function joined

  recursive type(layer_node) function negated(a)
    class(layer_node), intent(in) :: a

    negated = joined("(-", "", a)
  end function negated

#define OPERATION plus
#define SIGN "+"
#include "node_operator.inc"

#define OPERATION minus
#define SIGN "-"
#include "node_operator.inc"

#define OPERATION times
#define SIGN "*"
#include "node_operator.inc"

#define OPERATION over
#define SIGN "/"
#include "node_operator.inc"

#define OPERATION power
#define SIGN "**"
#include "node_operator.inc"

end module neurtran_nodes
