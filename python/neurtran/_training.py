"""The part of `Network` that docs/training.md describes."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Literal, NamedTuple, TypeAlias, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._arrays import Array, Arrays, all_wrapped, by_name, one_or_tuple, usable, wrapped
from ._datasets import Dataset, native_dataset
from ._descriptions import pair
from ._model import Model
from ._optimizers import Optimizer, Schedule
from ._ranks import together
from ._settings import Error

Rows: TypeAlias = NDArray[np.float64]
LossFunction: TypeAlias = Callable[[Rows, Rows], tuple[ArrayLike, ArrayLike]]
"""From the outputs and the targets, with a row for each sample, to each sample's loss and its gradient."""


class Progress(NamedTuple):
    """Reports the state of `fit` to its callback after each batch. `loss` is the mean over the epoch so far."""

    epoch: int
    steps: int
    is_epoch_over: bool
    loss: float
    validation_loss: float | None
    learning_rate: float


class Training(Model):
    _own_loss: LossFunction | None = None

    def compile(
        self,
        loss: str | LossFunction,
        optimizer: Optimizer,
        *,
        schedule: Schedule | None = None,
        l1: float = 0,
        l2: float = 0,
        clip_norm: float | None = None,
        clip_value: float | None = None,
        accumulate: int = 1,
        huber_delta: float = 1,
        loss_weights: Sequence[float] = (),
        metrics: str | Sequence[str] = "",
        block_size: int | None = None,
    ) -> None:
        """Chooses the loss and the optimiser, and resets the optimiser's state.

        `loss` is a name or a function. A checkpoint of a compiled network loads compiled.
        """
        metrics = metrics if isinstance(metrics, str) else " ".join(metrics)
        rules = pair(optimizer, Optimizer), pair(schedule or Schedule("constant"), Schedule)
        self._native.compile("custom" if callable(loss) else loss, *rules, locals())
        if loss != "custom":
            self._own_loss = None
        if callable(loss):
            self.set_loss(loss)

    def set_loss(self, loss: LossFunction) -> None:
        """Sets the function that computes a custom loss.

        `loss(outputs, targets)` takes a row for each sample, and returns each sample's loss and its gradient. A
        checkpoint cannot hold a function, so set it again after `load`.
        """

        def fill(outputs: Rows, targets: Rows, losses: Rows, gradient: Rows) -> None:
            values, slopes = map(np.asarray, loss(outputs.copy(), targets.copy()))
            if values.size != len(losses) or slopes.shape != gradient.shape:
                raise Error(
                    f"the loss must give the shapes ({len(losses)},) and {gradient.shape}, "
                    f"but gave {values.shape} and {slopes.shape}"
                )
            losses[:, 0], gradient[...] = values.ravel(), slopes

        self._native.set_loss(fill)
        self._own_loss = loss

    @together("samples", "field")
    def fit(
        self,
        x: Arrays,
        y: Arrays,
        *,
        epochs: int | None = None,
        batch_size: int = 32,
        shuffle: bool = True,
        weights: Arrays = None,
        mask: Arrays = None,
        validation: tuple[Arrays, ...] = (),
        validation_split: float = 0,
        patience: int | None = None,
        min_delta: float = 0,
        restore_best: bool = True,
        checkpoint: str | os.PathLike[str] | None = None,
        checkpoint_steps: int | None = None,
        until_epoch: int | None = None,
        buffer_bytes: int | None = None,
        callback: Callable[[Progress], object] | None = None,
    ) -> dict[str, list[float]]:
        """Trains the network on the inputs `x` and the targets `y`, and returns the `history`.

        `validation` is (x, y), optionally with weights and a mask. `callback` stops the training by returning true.
        After Ctrl-C, `fit` ends its batch, writes any checkpoint, and raises KeyboardInterrupt; another call resumes.
        """
        options = dict(locals())
        options["has_ranks"] = self._sharing is not None
        options["callback"] = callback and (lambda *state: bool(callback(Progress(*state))))
        self._native.fit(self._data(x, y, weights, mask), self._data(*validation), options)
        return self.history()

    @overload
    def train_step(
        self,
        /,
        x: Arrays,
        y: Arrays,
        *,
        weights: Arrays = None,
        mask: Arrays = None,
        return_outputs: Literal[False] = False,
    ) -> float: ...

    @overload
    def train_step(
        self, /, x: Arrays, y: Arrays, *, weights: Arrays = None, mask: Arrays = None, return_outputs: Literal[True]
    ) -> tuple[float, Arrays]: ...

    @together("samples", "field")
    def train_step(
        self, /, x: Arrays, y: Arrays, *, weights: Arrays = None, mask: Arrays = None, return_outputs: bool = False
    ) -> float | tuple[float, Arrays]:
        """Makes one update from all of `x` and `y`, and returns the loss before it.

        With `return_outputs`, it also returns the outputs from before the update.
        """
        outputs: dict[str, Array] = {}
        if return_outputs:
            x = self._inputs(x)
            outputs = self._outputs(x, self._output_types)
        loss = self._native.train_step(self._data(x, y, weights, mask), all_wrapped(outputs))
        return (loss, one_or_tuple(outputs)) if return_outputs else loss

    @together("samples", "field")
    def compute_gradients(self, x: Arrays, y: Arrays, *, weights: Arrays = None, mask: Arrays = None) -> float:
        """Computes the gradient as `train_step` does and returns the loss; `apply_gradients` makes the update."""
        return self._native.compute_gradients(self._data(x, y, weights, mask))

    def apply_gradients(self) -> None:
        """Updates the weights with the gradient from `compute_gradients`, `accumulate_gradients` or `set_gradients`."""
        self._native.apply_gradients()

    @overload
    def evaluate(
        self, /, x: Arrays, y: Arrays, *, batch_size: int = 32, weights: Arrays = None, mask: Arrays = None
    ) -> dict[str, float]: ...

    @overload
    def evaluate(
        self,
        /,
        x: Arrays,
        y: Arrays,
        *,
        batch_size: int = 32,
        weights: Arrays = None,
        mask: Arrays = None,
        per_element: bool = False,
        axis: int | None = None,
    ) -> dict[str, Rows]: ...

    @together("samples", "field")
    def evaluate(
        self,
        /,
        x: Arrays,
        y: Arrays,
        *,
        batch_size: int = 32,
        weights: Arrays = None,
        mask: Arrays = None,
        per_element: bool = False,
        axis: int | None = None,
    ) -> dict[str, float] | dict[str, Rows]:
        """Returns the loss and the metrics by name. The layers behave as they do in `predict`.

        With `per_element` it returns mse, mae, rmse, bias and r2 as arrays shaped like a sample, and with `axis` for
        each index along that axis of a sample.
        """
        data = self._data(x, y, weights, mask)
        if not per_element and axis is None:
            return self._native.evaluate(data, batch_size)
        scores = self._native.evaluate_elements(data, axis, batch_size)
        return {name: np.reshape(values, shape) for name, shape, values in scores}

    @together("samples", "field")
    def adapt(self, x: Arrays, y: Arrays = None, *, accumulate: bool = False) -> None:
        """Fits the `standardize` layers to `x`, and the `destandardize` layers to `y`.

        With `accumulate`, the data of the earlier calls count too.
        """
        self._native.adapt(self._data(x, y), accumulate)

    def predict_to_file(
        self,
        x: Arrays,
        path: str | os.PathLike[str],
        *,
        like: Arrays = None,
        names: str | Mapping[str, str] | None = None,
    ) -> None:
        """Predicts for datasets a part at a time, and writes a NetCDF file on their grid.

        An output's variables take their dimensions, coordinates, attributes and names from its dataset in `like`;
        `names` renames them.
        """
        models, called = by_name(like, self.output_names), by_name(names, self.output_names)
        if not all(isinstance(one, Dataset) for one in models.values()):
            raise Error("like must be a Dataset, or one for each output")
        chosen = list({**models, **called})
        likes = [native_dataset(models.get(name, Dataset("")), name) for name in chosen]
        self._native.predict_to_file(self._data(x), path, likes, [called.get(name, "") for name in chosen])

    def history(self) -> dict[str, list[float]]:
        """Returns the losses, the metrics and the learning rate by name, for each epoch since `compile`."""
        return self._native.history()

    def steps(self) -> int:
        """Returns the number of updates since `compile`."""
        return self._native.steps()

    def epochs(self) -> int:
        """Returns the number of epochs that have ended since `compile`."""
        return self._native.epochs()

    def learning_rate(self) -> float:
        """Returns the learning rate of the next update."""
        return self._native.learning_rate()

    def set_learning_rate(self, rate: float) -> None:
        """Sets the optimiser's base learning rate, to which the schedule applies."""
        self._native.set_learning_rate(rate)

    def _data(
        self, x: Arrays = None, y: Arrays = None, weights: Arrays = None, mask: Arrays = None
    ) -> list[list[_core.Array | _core.Dataset]]:
        def entry(name: str, given: Array, is_input: bool) -> _core.Array | _core.Dataset:
            if isinstance(given, Dataset):
                return native_dataset(given, name)
            return wrapped(self._input(name, given) if is_input else usable(given), name)

        # One array of weights, or one mask, has no name, and so serves all the outputs.
        factors = [
            by_name(each, self.output_names if isinstance(each, tuple | Mapping) else [""]) for each in (weights, mask)
        ]
        lists = by_name(x, self.input_names), by_name(y, self.output_names), *factors
        return [[entry(*named, each is lists[0]) for named in each.items()] for each in lists]
