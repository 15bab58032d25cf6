!> The optimisers.
module neurtran_optimizers
  use neurtran_descriptions, only: described, description, set_scalar
  implicit none(type, external)
  private
  public :: neurtran_optimizer, optimizer_description, sgd, adam

  !> The description of an optimiser. Its state lives in the network that is compiled with it.
  type :: neurtran_optimizer
    private
    type(description) :: is
  end type neurtran_optimizer

contains

  function optimizer_description(optimizer)
    type(neurtran_optimizer), intent(in) :: optimizer
    type(description) :: optimizer_description

    optimizer_description = optimizer%is
  end function optimizer_description

  !> Stochastic gradient descent. By default the learning rate is 0.01, and there is no momentum.
  function sgd(learning_rate, momentum) result(optimizer)
    class(*), intent(in), optional :: learning_rate, momentum
    type(neurtran_optimizer) :: optimizer

    optimizer%is = described("sgd")
    call set_scalar(optimizer%is, "learning_rate", learning_rate)
    call set_scalar(optimizer%is, "momentum", momentum)
  end function sgd

  !> Adam. The defaults are 0.001, 0.9, 0.999 and 1e-8.
  function adam(learning_rate, beta1, beta2, epsilon) result(optimizer)
    class(*), intent(in), optional :: learning_rate, beta1, beta2, epsilon
    type(neurtran_optimizer) :: optimizer

    optimizer%is = described("adam")
    call set_scalar(optimizer%is, "learning_rate", learning_rate)
    call set_scalar(optimizer%is, "beta1", beta1)
    call set_scalar(optimizer%is, "beta2", beta2)
    call set_scalar(optimizer%is, "epsilon", epsilon)
  end function adam

end module neurtran_optimizers
