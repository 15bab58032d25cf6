  ! Results are `inout`, because a call that fails leaves them as they were.
  recursive subroutine STEM(predict_)SUFFIX(self, x, y, stat, errmsg, batch_first)
    class(network), intent(in) :: self
    X_TYPE, intent(in), target :: x(..)
    Y_TYPE, intent(inout), target :: y(..)
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    class(*), intent(in), optional :: batch_first
    type(c_column) :: from, to
    integer(c_int32_t) :: status
#ifndef __GFORTRAN__
    integer(int64) :: first, count
#endif

    ! One column takes the short way, since views would cost it as much as a small network does.
#ifdef __GFORTRAN__
    call find_columns(x, storage_size(x)/8, y, storage_size(y)/8, from, to)
#else
    from%size = 0
    to%size = 0
    select rank (x)
    rank (1)
      first = lbound(x, 1, int64)
      count = size(x, kind=int64)
      if (count > 0) call describe(from, c_loc(x(first)), c_loc(x(first + min(1_int64, count - 1))), count, kind(x))
    end select
    select rank (y)
    rank (1)
      first = lbound(y, 1, int64)
      count = size(y, kind=int64)
      if (count > 0) call describe(to, c_loc(y(first)), c_loc(y(first + min(1_int64, count - 1))), count, kind(y))
    end select
#endif
    if (from%size > 0 .and. to%size > 0 .and. .not. present(batch_first)) then
      status = neurtran_network_predict_column(self%handle, from, to)
      if (status /= 0 .or. present(stat)) call report(status, stat, errmsg)
      return
    end if
    block
      type(c_view) :: views(2)

      views(1) = view_of(x)
      views(2) = view_of(y)
      if (is_refused_views(views, batch_first, stat, errmsg, self%handle)) return
      call report(neurtran_network_predict(self%handle, views(1), views(2), c_null_ptr), stat, errmsg)
    end block
  end subroutine

  recursive subroutine STEM(tangent_)SUFFIX(self, x, dx, dy, stat, errmsg, batch_first)
    class(network), intent(in) :: self
    X_TYPE, intent(in), target :: x(..), dx(..)
    Y_TYPE, intent(inout), target :: dy(..)
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    class(*), intent(in), optional :: batch_first
    type(c_view) :: views(3)

    views(1) = view_of(x)
    views(2) = view_of(dx)
    views(3) = view_of(dy)
    if (is_refused_views(views, batch_first, stat, errmsg, self%handle)) return
    call report(neurtran_network_tangent(self%handle, views(1), views(2), views(3), c_null_ptr), stat, errmsg)
  end subroutine

  recursive subroutine STEM(adjoint_)SUFFIX(self, x, dy, dx, stat, errmsg, batch_first)
    class(network), intent(in) :: self
    X_TYPE, intent(in), target :: x(..)
    Y_TYPE, intent(in), target :: dy(..)
    X_TYPE, intent(inout), target :: dx(..)
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    class(*), intent(in), optional :: batch_first
    type(c_view) :: views(3)

    views(1) = view_of(x)
    views(2) = view_of(dy)
    views(3) = view_of(dx)
    if (is_refused_views(views, batch_first, stat, errmsg, self%handle)) return
    call report(neurtran_network_adjoint(self%handle, views(1), views(2), views(3), c_null_ptr), stat, errmsg)
  end subroutine

  recursive subroutine STEM(tangent_at_)SUFFIX(self, point, dx, dy, stat, errmsg, batch_first)
    class(network), intent(in) :: self
    type(neurtran_linearization), intent(in) :: point
    X_TYPE, intent(in), target :: dx(..)
    Y_TYPE, intent(inout), target :: dy(..)
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    class(*), intent(in), optional :: batch_first

    call tangent_at_arrays(self, point, array_in(view_of(dx)), array_in(view_of(dy)), &
      stat, errmsg, batch_first)
  end subroutine

  recursive subroutine STEM(adjoint_at_)SUFFIX(self, point, dy, dx, stat, errmsg, batch_first)
    class(network), intent(in) :: self
    type(neurtran_linearization), intent(in) :: point
    Y_TYPE, intent(in), target :: dy(..)
    X_TYPE, intent(inout), target :: dx(..)
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    class(*), intent(in), optional :: batch_first

    call adjoint_at_arrays(self, point, array_in(view_of(dy)), array_in(view_of(dx)), &
      stat, errmsg, batch_first)
  end subroutine

  recursive subroutine STEM(hessian_)SUFFIX(self, x, dy, dx, product, stat, errmsg, batch_first)
    class(network), intent(in) :: self
    X_TYPE, intent(in), target :: x(..), dx(..)
    Y_TYPE, intent(in), target :: dy(..)
    X_TYPE, intent(inout), target :: product(..)
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    class(*), intent(in), optional :: batch_first

    call hessian_arrays(self, array_in(view_of(x)), array_in(view_of(dy)), array_in(view_of(dx)), array_in(view_of(product)), &
      stat, errmsg, batch_first)
  end subroutine

  recursive subroutine STEM(jacobian_)SUFFIX(self, x, matrices, output, stat, errmsg, batch_first)
    class(network), intent(in) :: self
    X_TYPE, intent(in), target :: x(..)
    Y_TYPE, intent(inout), target :: matrices(..)
    character(*), intent(in), optional :: output
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    class(*), intent(in), optional :: batch_first

    call jacobian_arrays(self, array_in(view_of(x)), array_in(view_of(matrices)), output, "", &
      stat, errmsg, batch_first)
  end subroutine

  recursive subroutine STEM(optimize_)SUFFIX(self, x, y, loss, optimizer, steps, final_loss, stat, errmsg, batch_first)
    class(network), intent(in) :: self
    X_TYPE, intent(inout), target :: x(..)
    Y_TYPE, intent(in), target :: y(..)
    character(*), intent(in) :: loss
    type(neurtran_optimizer), intent(in) :: optimizer
    class(*), intent(in) :: steps
    class(*), intent(inout), optional :: final_loss
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    class(*), intent(in), optional :: batch_first

    call optimize_arrays(self, array_in(view_of(x)), array_in(view_of(y)), loss, optimizer, steps, final_loss, &
      stat=stat, errmsg=errmsg, batch_first=batch_first)
  end subroutine

#ifdef X_SUFFIX
  recursive subroutine STEM(linearize_)X_SUFFIX(self, x, point, y, with_parameters, stat, errmsg, batch_first)
    class(network), intent(in) :: self
    X_TYPE, intent(in), target :: x(..)
    type(neurtran_linearization), intent(inout) :: point
    type(neurtran_array), intent(in), optional :: y(..)
    class(*), intent(in), optional :: with_parameters
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    class(*), intent(in), optional :: batch_first

    call find_linearization(self%handle, array_in(view_of(x)), point, y, with_parameters, &
      stat, errmsg, batch_first)
  end subroutine
#endif
#undef SUFFIX
#undef X_SUFFIX
#undef X_TYPE
#undef Y_TYPE
