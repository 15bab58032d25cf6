  subroutine STEM(fit_)SUFFIX(self, x, y, epochs, batch_size, shuffle, loss, stat, errmsg)
    class(network), intent(inout) :: self
    X_TYPE, intent(in), target :: x(..)
    Y_TYPE, intent(in), target :: y(..)
    class(*), intent(in), optional :: epochs, batch_size, shuffle
    class(*), intent(inout), optional :: loss, stat
    character(*), intent(inout), optional :: errmsg
    type(description) :: options

    options = described("options")
    call set_scalar(options, "epochs", epochs)
    call set_scalar(options, "batch_size", batch_size)
    call set_scalar(options, "shuffle", shuffle)
    call train(self, view_of(x), view_of(y), loss, stat, errmsg, options)
  end subroutine

  subroutine STEM(train_step_)SUFFIX(self, x, y, loss, stat, errmsg)
    class(network), intent(inout) :: self
    X_TYPE, intent(in), target :: x(..)
    Y_TYPE, intent(in), target :: y(..)
    class(*), intent(inout), optional :: loss, stat
    character(*), intent(inout), optional :: errmsg

    call train(self, view_of(x), view_of(y), loss, stat, errmsg)
  end subroutine

#ifndef LABELS
  ! Results are `inout`, because a call that fails leaves them as they were.
  subroutine STEM(predict_)SUFFIX(self, x, y, stat, errmsg)
    class(network), intent(in) :: self
    X_TYPE, intent(in), target :: x(..)
    Y_TYPE, intent(inout), target :: y(..)
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call report(neurtran_network_predict(self%handle, view_of(x), view_of(y), c_null_ptr), stat, errmsg)
  end subroutine

  subroutine STEM(tangent_)SUFFIX(self, x, dx, dy, stat, errmsg)
    class(network), intent(in) :: self
    X_TYPE, intent(in), target :: x(..), dx(..)
    Y_TYPE, intent(inout), target :: dy(..)
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call report(neurtran_network_tangent(self%handle, view_of(x), view_of(dx), view_of(dy), c_null_ptr), stat, errmsg)
  end subroutine

  subroutine STEM(adjoint_)SUFFIX(self, x, dy, dx, stat, errmsg)
    class(network), intent(in) :: self
    X_TYPE, intent(in), target :: x(..)
    Y_TYPE, intent(in), target :: dy(..)
    X_TYPE, intent(inout), target :: dx(..)
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg

    call report(neurtran_network_adjoint(self%handle, view_of(x), view_of(dy), view_of(dx), c_null_ptr), stat, errmsg)
  end subroutine
#endif
#undef SUFFIX
#undef X_TYPE
#undef Y_TYPE
