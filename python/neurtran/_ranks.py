"""Carries the ranks' messages over a communicator of mpi4py, so that the package itself links no MPI."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, Concatenate, Literal, ParamSpec, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from ._model import Model

Bytes: TypeAlias = NDArray[np.uint8]
Shared: TypeAlias = Literal["samples", "field"]
Self = TypeVar("Self", bound="Model")
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

LONGEST_MESSAGE = 1 << 22  # MPI counts in int, and its reductions take buffers of a message's size.


def in_messages(values: NDArray[Any]) -> Iterator[NDArray[Any]]:
    return (values[first : first + LONGEST_MESSAGE] for first in range(0, values.size, LONGEST_MESSAGE))


class Transport:
    """What `Communicator` is in C++. It works on a duplicate, so that its messages cannot meet the caller's."""

    def __init__(self, comm: object) -> None:
        self._mpi = importlib.import_module("mpi4py.MPI")
        self._comm: Any = None
        if not isinstance(comm, self._mpi.Intracomm) or not comm:
            raise TypeError(f"comm must be an intracommunicator of mpi4py, such as MPI.COMM_WORLD, but is {comm!r}")
        self._comm = comm.Dup()
        self._requests: list[object] = []
        self.rank: int = self._comm.Get_rank()
        self.size: int = self._comm.Get_size()

    def __del__(self) -> None:
        if getattr(self, "_comm", None) and not self._mpi.Is_finalized() and self._mpi.Is_thread_main():
            self._comm.Free()

    def all_reduce(self, values: Bytes, dtype: str, is_sum: bool) -> None:
        for part in in_messages(values.view(dtype)):
            self._comm.Allreduce(self._mpi.IN_PLACE, part, self._mpi.SUM if is_sum else self._mpi.MAX)

    def broadcast(self, values: Bytes, root: int) -> None:
        for part in in_messages(values):
            self._comm.Bcast(part, root)

    def post(self, sent: list[tuple[int, Bytes]], received: list[tuple[int, Bytes]]) -> None:
        for start, messages in ((self._comm.Irecv, received), (self._comm.Isend, sent)):
            self._requests += [start(part, rank, 0) for rank, values in messages for part in in_messages(values)]

    def wait(self) -> None:
        requests, self._requests = self._requests, []
        self._mpi.Request.Waitall(requests)


def together(
    *sharings: Shared,
) -> Callable[[Callable[Concatenate[Self, Arguments], Result]], Callable[Concatenate[Self, Arguments], Result]]:
    """Marks a method that all the ranks call if they share one of these. If it fails on one, it fails on all."""

    def decorate(
        method: Callable[Concatenate[Self, Arguments], Result],
    ) -> Callable[Concatenate[Self, Arguments], Result]:
        @functools.wraps(method)
        def guarded(self: Self, /, *arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
            if self._sharing not in sharings:
                return method(self, *arguments, **options)
            before = self._native.shared_errors()
            try:
                return method(self, *arguments, **options)
            except Exception as error:
                if self._native.shared_errors() == before:
                    self._native.refuse(f"{type(error).__name__}: {error}")
                raise

        return guarded

    return decorate
