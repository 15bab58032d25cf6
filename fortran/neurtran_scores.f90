!> What `evaluate` does with a network's handle, and how its scores reach the caller's variables.
module neurtran_scores
  use, intrinsic :: iso_c_binding, only: c_associated, c_double, c_f_pointer, c_int32_t, c_int64_t, c_ptr
  use, intrinsic :: iso_fortran_env, only: real32, real64
  use neurtran_abi, only: c_attribute, c_scores, neurtran_network_evaluate
  use neurtran_descriptions, only: complain, described, description, max_attributes, number_in, set_scalar, to_c
  use neurtran_descriptors, only: component_advice, is_component_list, may_lose_results
  use neurtran_examples, only: examples
  use neurtran_layer_options, only: set_axis
  use neurtran_results, only: is_real, refuse, report, store_real, text_at
  use neurtran_training, only: is_refused_by_all
  implicit none(type, external)
  private
  public :: evaluate_options, run_evaluate, store_list, store_table

  type :: evaluation
    type(description) :: options
    logical :: is_by_element = .false.
  end type evaluation

contains

  recursive function evaluate_options(batch_size, per_element, axis) result(asked)
    class(*), intent(in), optional :: batch_size, per_element, axis
    type(evaluation) :: asked

    asked%options = described("options")
    call set_scalar(asked%options, "batch_size", batch_size)
    call set_scalar(asked%options, "per_element", per_element)
    call set_axis(asked%options, "axis", axis, "axis")
    if (present(per_element)) asked%is_by_element = number_in(asked%options, "per_element", per_element) /= 0
    if (present(axis)) asked%is_by_element = .true.
  end function evaluate_options

  !> If it succeeds, `figures` holds what the caller is to store in `scores`, which ifx would not pass on for writing.
  recursive subroutine run_evaluate(handle, batch, asked, loss, metrics, scores, figures, stat, errmsg)
    integer(c_int64_t), value :: handle
    type(examples), intent(in), target :: batch
    type(evaluation), intent(in) :: asked
    class(*), intent(inout), optional :: loss, stat
    class(*), intent(in), optional :: scores(..)
    real(real64), allocatable, intent(out) :: figures(:)
    character(*), intent(in), optional :: metrics
    character(*), intent(inout), optional :: errmsg
    type(description), target :: options
    type(c_attribute), target :: attributes(max_attributes)
    type(c_scores) :: found
    character(:), allocatable :: names
    character(80) :: counts
    real(real64), allocatable :: values(:), losses(:)
    integer(c_int32_t) :: status
    integer :: i, name_count

    names = " "
    if (present(metrics)) names = names//metrics
    do i = 1, len(names)
      if (names(i:i) == ",") names(i:i) = " "
    end do
    name_count = count([(names(i - 1:i - 1) == " " .and. names(i:i) /= " ", i=2, len(names))])
    options = asked%options
    if (present(scores)) then
      if (is_component_list(scores)) call complain(options, "scores"//component_advice)
      if (may_lose_results(scores)) call complain(options, "with gfortran, scores cannot be a component of an array of "// &
                                                  "derived type, or an array whose lower bound is 0")
    end if
    if (asked%is_by_element) then
      if (present(loss)) call complain(options, "with per_element or axis there are metrics, but no loss")
      if (reals_in(scores) < 1 .or. name_count == 0) call complain(options, "it needs metrics, and reals for their scores")
    else if (reals_in(scores) /= name_count) then
      call complain(options, "scores must hold a real for each name in metrics")
    end if
    if (is_refused_by_all(handle, batch%complaint, loss, stat, errmsg, options, "evaluate")) return
    status = neurtran_network_evaluate(handle, batch%c, to_c(options, attributes), found, batch%stream%handle)
    call report(status, stat, errmsg)
    if (status /= 0) return
    allocate (values(0), losses(0))
    do i = 1, name_count
      names = trim(adjustl(names))//" "
      if (.not. has_score(found, names(:index(names, " ") - 1), values, stat, errmsg)) return
      names = names(index(names, " "):)
    end do
    if (size(values) /= reals_in(scores)) then
      write (counts, "(i0, a, i0, a, i0)") size(values)/name_count, " reals for each name in metrics, ", size(values), &
        " in all, but has ", reals_in(scores)
      call refuse("evaluate: scores must hold "//trim(counts), stat, errmsg)
      return
    end if
    if (present(loss)) then
      if (has_score(found, "loss", losses, stat, errmsg)) call store_real(losses(1), loss)
    end if
    call move_alloc(values, figures)
  end subroutine run_evaluate

  !> Appends the figures of this name to `found`. Those of one name follow each other, and share its text.
  recursive logical function has_score(scores, name, found, stat, errmsg)
    type(c_scores), intent(in) :: scores
    character(*), intent(in) :: name
    real(real64), allocatable, intent(inout) :: found(:)
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    type(c_ptr), pointer :: names(:)
    real(c_double), pointer :: values(:)
    character(:), allocatable :: text, others
    integer :: first, last

    call c_f_pointer(scores%names, names, [scores%count])
    call c_f_pointer(scores%values, values, [scores%count])
    others = ""
    first = 1
    do last = 1, size(names)
      if (last < size(names)) then
        if (c_associated(names(last), names(last + 1))) cycle
      end if
      call text_at(names(last), text)
      has_score = text == name
      if (has_score) then
        found = [found, values(first:last)]
        return
      end if
      others = others//", '"//text//"'"
      first = last + 1
    end do
    has_score = .false.
    call refuse("evaluate has no score '"//name//"', but only"//others(2:)//": compile chooses the metrics", stat, errmsg)
  end function has_score

  !> -1 unless `variable` is absent, a real, or reals with one or two axes.
  recursive integer function reals_in(variable)
    class(*), intent(in), optional :: variable(..)

    reals_in = 0
    if (.not. present(variable)) return
    select rank (variable)
    rank (0)
      reals_in = merge(1, -1, is_real(variable))
    rank (1)
      reals_in = reals_in_list(variable)
    rank (2)
      reals_in = reals_in_table(variable)
    rank default
      reals_in = -1
    end select
  end function reals_in

  recursive integer function reals_in_list(list)
    class(*), intent(in) :: list(:)

    select type (list)
    type is (real(real32))
      reals_in_list = size(list)
    type is (real(real64))
      reals_in_list = size(list)
    class default
      reals_in_list = -1
    end select
  end function reals_in_list

  recursive integer function reals_in_table(table)
    class(*), intent(in) :: table(:, :)

    reals_in_table = size(table)
    if (size(table) == 0) return
    if (.not. is_real(table(1, 1))) reals_in_table = -1
  end function reals_in_table

  recursive subroutine store_list(values, list)
    real(real64), intent(in) :: values(:)
    class(*), intent(inout) :: list(:)
    integer :: i

    do i = 1, size(values)
      call store_real(values(i), list(i))
    end do
  end subroutine store_list

  recursive subroutine store_table(values, table)
    real(real64), intent(in) :: values(:)
    class(*), intent(inout) :: table(:, :)
    integer :: i

    do i = 0, size(values) - 1
      call store_real(values(i + 1), table(modulo(i, size(table, 1)) + 1, i/size(table, 1) + 1))
    end do
  end subroutine store_table

end module neurtran_scores
