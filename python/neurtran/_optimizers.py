"""docs/optimizers.md has the formulas."""

from ._descriptions import Description


class Optimizer(Description):
    """Describes an optimiser for `compile`. `SGD`, `Adam` and the others derive from it."""

    pass


class Schedule(Description):
    """Describes how the learning rate changes during training. `rate_schedule` makes one."""

    pass


class SGD(Optimizer):
    """Selects stochastic gradient descent, optionally with classical or Nesterov momentum."""

    def __init__(self, learning_rate: float = 1e-2, momentum: float = 0, nesterov: bool = False) -> None:
        super().__init__("sgd", learning_rate=learning_rate, momentum=momentum, nesterov=nesterov)


class Adam(Optimizer):
    """Selects Adam, with bias correction, and with `epsilon` added to the corrected root of the second moment."""

    def __init__(
        self, learning_rate: float = 1e-3, beta1: float = 0.9, beta2: float = 0.999, epsilon: float = 1e-8
    ) -> None:
        super().__init__("adam", learning_rate=learning_rate, beta1=beta1, beta2=beta2, epsilon=epsilon)


class AdamW(Optimizer):
    """Selects Adam with decoupled weight decay: each update first scales the weights by `1 - rate * weight_decay`."""

    def __init__(
        self,
        learning_rate: float = 1e-3,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        weight_decay: float = 1e-2,
    ) -> None:
        super().__init__("adamw", **Adam(learning_rate, beta1, beta2, epsilon).attributes, weight_decay=weight_decay)


class RMSprop(Optimizer):
    """Selects RMSprop, which divides the gradient by the root of its running mean square, with the decay `alpha`."""

    def __init__(
        self, learning_rate: float = 1e-2, alpha: float = 0.99, epsilon: float = 1e-8, momentum: float = 0
    ) -> None:
        super().__init__("rmsprop", learning_rate=learning_rate, alpha=alpha, epsilon=epsilon, momentum=momentum)


class Adagrad(Optimizer):
    """Selects Adagrad, which divides the gradient by the root of the sum of its squares so far."""

    def __init__(self, learning_rate: float = 1e-2, epsilon: float = 1e-10) -> None:
        super().__init__("adagrad", learning_rate=learning_rate, epsilon=epsilon)


class LBFGS(Optimizer):
    """Selects limited-memory BFGS, which runs up to `iterations` iterations on one batch in each update.

    `line_search` is "strong_wolfe" or "none".
    """

    def __init__(
        self,
        learning_rate: float = 1,
        iterations: int = 20,
        history: int = 100,
        line_search: str = "strong_wolfe",
        gradient_tolerance: float = 0,
        change_tolerance: float = 1e-9,
    ) -> None:
        tolerances = {"gradient_tolerance": gradient_tolerance, "change_tolerance": change_tolerance}
        super().__init__(
            "lbfgs",
            learning_rate=learning_rate,
            iterations=iterations,
            history=history,
            line_search=line_search,
            **tolerances,
        )


def rate_schedule(
    kind: str,
    *,
    steps: int | None = None,
    factor: float | None = None,
    minimum: float | None = None,
    warmup: int | None = None,
    patience: int | None = None,
    threshold: float | None = None,
) -> Schedule:
    """Returns a learning-rate schedule for `compile`.

    `kind` is "constant", "step", "exponential", "inverse", "cosine", "plateau" or "warmup". `steps` and `warmup` count
    updates.
    """
    return Schedule(
        kind, steps=steps, factor=factor, minimum=minimum, warmup=warmup, patience=patience, threshold=threshold
    )
