  ! The derivatives of `network` on one kind of list.
  recursive subroutine STEM(tangent_)SUFFIX(self, x, dx, dy, stat, errmsg, batch_first)
    class(network), intent(in) :: self
    LIST, intent(in) :: x, dx
    RESULTS :: dy
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    class(*), intent(in), optional :: batch_first

    call differentiate(neurtran_network_tangent_many, self%handle, &
      LISTED(x), LISTED(dx), LISTED(dy), stat, errmsg, batch_first)
  end subroutine

  recursive subroutine STEM(adjoint_)SUFFIX(self, x, dy, dx, stat, errmsg, batch_first)
    class(network), intent(in) :: self
    LIST, intent(in) :: x, dy
    RESULTS :: dx
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    class(*), intent(in), optional :: batch_first

    call differentiate(neurtran_network_adjoint_many, self%handle, &
      LISTED(x), LISTED(dy), LISTED(dx), stat, errmsg, batch_first)
  end subroutine

  recursive subroutine STEM(tangent_at_)SUFFIX(self, point, dx, dy, stat, errmsg, batch_first)
    class(network), intent(in) :: self
    type(neurtran_linearization), intent(in) :: point
    LIST, intent(in) :: dx
    RESULTS :: dy
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    class(*), intent(in), optional :: batch_first

    call differentiate_at(neurtran_network_tangent_at, self%handle, point, LISTED(dx), LISTED(dy), &
      stat, errmsg, batch_first)
  end subroutine

  recursive subroutine STEM(adjoint_at_)SUFFIX(self, point, dy, dx, stat, errmsg, batch_first)
    class(network), intent(in) :: self
    type(neurtran_linearization), intent(in) :: point
    LIST, intent(in) :: dy
    RESULTS :: dx
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    class(*), intent(in), optional :: batch_first

    call differentiate_at(neurtran_network_adjoint_at, self%handle, point, LISTED(dy), LISTED(dx), &
      stat, errmsg, batch_first)
  end subroutine

  recursive subroutine STEM(hessian_)SUFFIX(self, x, dy, dx, product, stat, errmsg, batch_first)
    class(network), intent(in) :: self
    LIST, intent(in) :: x, dy, dx
    RESULTS :: product
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    class(*), intent(in), optional :: batch_first

    call differentiate_twice(self%handle, LISTED(x), LISTED(dy), LISTED(dx), LISTED(product), &
      stat, errmsg, batch_first)
  end subroutine

  recursive subroutine STEM(jacobian_)SUFFIX(self, x, matrices, output, input, stat, errmsg, batch_first)
    class(network), intent(in) :: self
    LIST, intent(in) :: x
    RESULTS :: matrices
    character(*), intent(in), optional :: output, input
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    class(*), intent(in), optional :: batch_first

    call find_jacobian(self%handle, LISTED(x), LISTED(matrices), output, input, &
      stat, errmsg, batch_first)
  end subroutine

  recursive subroutine STEM(optimize_)SUFFIX(self, x, y, loss, optimizer, steps, final_loss, fixed, stat, errmsg, batch_first)
    class(network), intent(in) :: self
    LIST, intent(in) :: y
    RESULTS :: x
    character(*), intent(in) :: loss
    type(neurtran_optimizer), intent(in) :: optimizer
    class(*), intent(in) :: steps
    class(*), intent(inout), optional :: final_loss
    LIST, intent(in), optional :: fixed
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    class(*), intent(in), optional :: batch_first

    call find_input(self%handle, LISTED(x), LISTED(y), loss, optimizer, steps, LISTED(fixed), final_loss, &
      stat, errmsg, batch_first)
  end subroutine

  recursive subroutine STEM(linearize_)SUFFIX(self, x, point, y, with_parameters, stat, errmsg, batch_first)
    class(network), intent(in) :: self
    LIST, intent(in) :: x
    type(neurtran_linearization), intent(inout) :: point
    RESULTS, optional :: y
    class(*), intent(in), optional :: with_parameters
    class(*), intent(inout), optional :: stat
    character(*), intent(inout), optional :: errmsg
    class(*), intent(in), optional :: batch_first

    call find_linearization(self%handle, LISTED(x), point, LISTED(y), with_parameters, &
      stat, errmsg, batch_first)
  end subroutine
