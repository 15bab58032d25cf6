"""neurtran's sides of gpu_networks.py and scaling.py."""

import ctypes
import os
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from c_abi import TYPES, View, call, describe
from gpu_memory import Cuda, OpenCL
from network_rows import CHECKED_STEPS, LEARNING_RATE, Row, Side, model_of


class Engine:
    def __init__(self, library_path: str, backend: str) -> None:
        self.library = ctypes.CDLL(library_path)
        self.gpu = Cuda() if backend == "cuda" else OpenCL(self.library) if backend == "opencl" else None
        self.title = self.gpu.model if self.gpu else backend

    def side(self, row: Row, tf32: bool, stack: ExitStack, from_host: bool = False) -> Side:
        """It lives as long as `stack`."""
        network, gpu = self.load(row, tf32, stack), self.gpu
        arrays = row.data()
        views = [View(array.ctypes.data, TYPES[array.dtype.name], array.ndim, array.shape) for array in arrays]
        for view, array in zip(views, arrays, strict=True):
            view.owner = array  # Keeps it alive.
            if gpu and not from_host:
                memory = gpu.upload(array)
                view.data, view.device = memory.value, gpu.kind
                stack.callback(gpu.release, memory)
        loss = ctypes.c_double()
        name, *rest = ("neurtran_network_train_step", ctypes.byref(loss)) if row.loss else ("neurtran_network_predict",)
        once = partial(call, self.library, name, network, *map(ctypes.byref, views), *rest, gpu and gpu.stream)

        def run(count: int) -> None:
            for _ in range(count):
                once()
            if gpu:
                gpu.wait()

        losses = []
        for _ in range(CHECKED_STEPS):
            run(1)
            losses.append(loss.value)
        if gpu and not row.loss and not from_host:
            gpu.download(memory, arrays[1])
        return np.array(losses) if row.loss else arrays[1], run

    def load(self, row: Row, tf32: bool, stack: ExitStack) -> ctypes.c_uint64:
        network = ctypes.c_uint64()
        options = describe(device=self.gpu.name, tf32=int(tf32)) if self.gpu else describe()
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.onnx")
            onnx.save(model_of(row.network), path)
            call(self.library, "neurtran_network_load", os.fsencode(path), ctypes.byref(options), ctypes.byref(network))
        stack.callback(self.library.neurtran_network_destroy, network)
        if row.loss:
            adam = ctypes.byref(describe("adam", learning_rate=LEARNING_RATE, epsilon=1e-8))
            call(self.library, "neurtran_network_compile", network, row.loss.encode(), adam, None, None)
        return network
