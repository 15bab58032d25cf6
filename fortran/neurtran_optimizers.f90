!> The optimisers, and the schedules of their learning rates.
module neurtran_optimizers
  use neurtran_descriptions, only: described, description, set_scalar, set_text
  implicit none(type, external)
  private
  public :: neurtran_optimizer, optimizer_description, sgd, adam, adamw, rmsprop, adagrad, lbfgs
  public :: neurtran_schedule, schedule_description, rate_schedule

  !> Describes an optimiser, as `sgd`, `adam` and the like return it. Its state lives in the network that is compiled with it.
  type :: neurtran_optimizer
    private
    type(description) :: is
  end type neurtran_optimizer

  !> Describes how the learning rate changes during training. `rate_schedule` makes one.
  type :: neurtran_schedule
    private
    type(description) :: is
  end type neurtran_schedule

contains

  recursive function optimizer_description(optimizer)
    type(neurtran_optimizer), intent(in) :: optimizer
    type(description) :: optimizer_description

    optimizer_description = optimizer%is
  end function optimizer_description

  recursive function schedule_description(schedule)
    type(neurtran_schedule), intent(in) :: schedule
    type(description) :: schedule_description

    schedule_description = schedule%is
  end function schedule_description

  !> Returns the optimiser for stochastic gradient descent. By default the learning rate is 0.01, and there is no momentum.
  recursive function sgd(learning_rate, momentum, nesterov) result(optimizer)
    class(*), intent(in), optional :: learning_rate, momentum, nesterov
    type(neurtran_optimizer) :: optimizer

    optimizer%is = described("sgd")
    call set_scalar(optimizer%is, "learning_rate", learning_rate)
    call set_scalar(optimizer%is, "momentum", momentum)
    call set_scalar(optimizer%is, "nesterov", nesterov)
  end function sgd

  !> Returns the Adam optimiser. The defaults are `learning_rate=0.001`, `beta1=0.9`, `beta2=0.999` and `epsilon=1e-8`.
  recursive function adam(learning_rate, beta1, beta2, epsilon) result(optimizer)
    class(*), intent(in), optional :: learning_rate, beta1, beta2, epsilon
    type(neurtran_optimizer) :: optimizer

    optimizer%is = described("adam")
    call set_scalar(optimizer%is, "learning_rate", learning_rate)
    call set_scalar(optimizer%is, "beta1", beta1)
    call set_scalar(optimizer%is, "beta2", beta2)
    call set_scalar(optimizer%is, "epsilon", epsilon)
  end function adam

  !> Returns the Adam optimiser with decoupled weight decay. The defaults are `learning_rate=0.001`, `beta1=0.9`, `beta2=0.999`,
  !> `epsilon=1e-8` and `weight_decay=0.01`.
  recursive function adamw(learning_rate, beta1, beta2, epsilon, weight_decay) result(optimizer)
    class(*), intent(in), optional :: learning_rate, beta1, beta2, epsilon, weight_decay
    type(neurtran_optimizer) :: optimizer

    optimizer%is = described("adamw")
    call set_scalar(optimizer%is, "learning_rate", learning_rate)
    call set_scalar(optimizer%is, "beta1", beta1)
    call set_scalar(optimizer%is, "beta2", beta2)
    call set_scalar(optimizer%is, "epsilon", epsilon)
    call set_scalar(optimizer%is, "weight_decay", weight_decay)
  end function adamw

  !> Returns the RMSprop optimiser. The defaults are `learning_rate=0.01`, `alpha=0.99`, `epsilon=1e-8` and `momentum=0`.
  recursive function rmsprop(learning_rate, alpha, epsilon, momentum) result(optimizer)
    class(*), intent(in), optional :: learning_rate, alpha, epsilon, momentum
    type(neurtran_optimizer) :: optimizer

    optimizer%is = described("rmsprop")
    call set_scalar(optimizer%is, "learning_rate", learning_rate)
    call set_scalar(optimizer%is, "alpha", alpha)
    call set_scalar(optimizer%is, "epsilon", epsilon)
    call set_scalar(optimizer%is, "momentum", momentum)
  end function rmsprop

  !> Returns the Adagrad optimiser. The defaults are `learning_rate=0.01` and `epsilon=1e-10`.
  recursive function adagrad(learning_rate, epsilon) result(optimizer)
    class(*), intent(in), optional :: learning_rate, epsilon
    type(neurtran_optimizer) :: optimizer

    optimizer%is = described("adagrad")
    call set_scalar(optimizer%is, "learning_rate", learning_rate)
    call set_scalar(optimizer%is, "epsilon", epsilon)
  end function adagrad

  !> Returns the limited-memory BFGS optimiser, which runs up to `iterations` iterations on one batch in each update. The
  !> defaults are `learning_rate=1`, `iterations=20`, `history=100`, `line_search="strong_wolfe"` (the alternative is "none"),
  !> `gradient_tolerance=0` and `change_tolerance=1e-9`.
  recursive function lbfgs(learning_rate, iterations, history, line_search, gradient_tolerance, &
                           change_tolerance) result(optimizer)
    class(*), intent(in), optional :: learning_rate, iterations, history, gradient_tolerance, change_tolerance
    character(*), intent(in), optional :: line_search
    type(neurtran_optimizer) :: optimizer

    optimizer%is = described("lbfgs")
    call set_scalar(optimizer%is, "learning_rate", learning_rate)
    call set_scalar(optimizer%is, "iterations", iterations)
    call set_scalar(optimizer%is, "history", history)
    call set_text(optimizer%is, "line_search", line_search)
    call set_scalar(optimizer%is, "gradient_tolerance", gradient_tolerance)
    call set_scalar(optimizer%is, "change_tolerance", change_tolerance)
  end function lbfgs

  !> Returns a learning-rate schedule for `compile`. `kind` is "constant", "step", "exponential", "inverse", "cosine", "plateau"
  !> or "warmup". `steps` and `warmup` count updates.
  recursive function rate_schedule(kind, steps, factor, minimum, warmup, patience, threshold) result(schedule)
    character(*), intent(in) :: kind
    class(*), intent(in), optional :: steps, factor, minimum, warmup, patience, threshold
    type(neurtran_schedule) :: schedule

    schedule%is = described(kind)
    call set_scalar(schedule%is, "steps", steps)
    call set_scalar(schedule%is, "factor", factor)
    call set_scalar(schedule%is, "minimum", minimum)
    call set_scalar(schedule%is, "warmup", warmup)
    call set_scalar(schedule%is, "patience", patience)
    call set_scalar(schedule%is, "threshold", threshold)
  end function rate_schedule

end module neurtran_optimizers
