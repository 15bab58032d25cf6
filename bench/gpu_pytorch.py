"""PyTorch's sides of gpu_networks.py."""

from collections.abc import Callable
from contextlib import ExitStack

import numpy as np
import onnx
import torch
from network_rows import CHECKED_STEPS, LEARNING_RATE, Row, Side, model_of
from torch import nn


def module_of(model: onnx.ModelProto) -> nn.Module:
    """The chain of nodes, with its weights."""
    weights = {tensor.name: torch.tensor(onnx.numpy_helper.to_array(tensor)) for tensor in model.graph.initializer}
    layers = []
    for node in model.graph.node:
        given = {attribute.name: tuple(attribute.ints) for attribute in node.attribute}
        window, arrays = given.get("kernel_shape", ()), [weights[name] for name in node.input[1:]]
        if node.op_type == "Conv":
            outputs, inputs = arrays[0].shape[:2]
            layer = getattr(nn, f"Conv{len(window)}d")(inputs, outputs, window, padding=given["pads"][: len(window)])
        elif node.op_type == "MaxPool":
            layer = getattr(nn, f"MaxPool{len(window)}d")(window, given["strides"])
        elif node.op_type == "Gemm":
            layer = nn.Linear(*reversed(arrays[0].shape))
        else:
            layer = {"Relu": nn.ReLU(True), "Flatten": nn.Flatten()}[node.op_type]
        layer.load_state_dict(dict(zip(("weight", "bias"), arrays, strict=False)))
        layers.append(layer)
    return nn.Sequential(*layers)


def captured(once: Callable[[], torch.Tensor]) -> tuple[list[torch.Tensor], Callable[[], object]]:
    """The results of the checked calls, the last of them a replay; and the call that replays."""
    aside, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    with torch.cuda.stream(aside):
        results = [once() for _ in range(CHECKED_STEPS - 1)]
    torch.cuda.synchronize()
    with torch.cuda.graph(graph):
        results.append(once())
    graph.replay()
    return results, graph.replay


class Engine:
    def __init__(self) -> None:
        torch.backends.cudnn.benchmark = True
        self.has_gpu = torch.cuda.is_available()
        self.device = "cuda" if self.has_gpu else "cpu"
        self.title = f"{torch.__version__} on {torch.cuda.get_device_name() if self.has_gpu else 'the CPU'}"

    def side(self, row: Row, tf32: bool, stack: ExitStack, channels_last: bool, as_graph: bool) -> Side:
        """It lives as long as `stack`."""
        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = tf32
        model = module_of(model_of(row.network)).to(self.device).requires_grad_(bool(row.loss))
        x, y = (torch.tensor(array, device=self.device) for array in row.data())
        if channels_last:
            order = torch.channels_last if x.ndim == 4 else torch.channels_last_3d
            model = model.to(memory_format=order)
            x, y = (each.contiguous(memory_format=order) if each.ndim == x.ndim else each for each in (x, y))
        if row.loss:
            optimizer = torch.optim.Adam(model.parameters(), LEARNING_RATE, fused=True, capturable=as_graph)
            measure_loss = nn.functional.mse_loss if row.loss == "mse" else nn.functional.cross_entropy

        def step() -> torch.Tensor:
            optimizer.zero_grad()
            loss = measure_loss(model(x), y)
            loss.backward()
            optimizer.step()
            return loss.detach()

        def predict() -> torch.Tensor:
            return model(x)

        once = step if row.loss else predict
        results, repeat = captured(once) if as_graph else ([once() for _ in range(CHECKED_STEPS)], once)
        stack.callback(lambda: (once, results))  # A graph does not keep its tensors alive.

        def run(count: int) -> None:
            with torch.inference_mode(not row.loss):
                for _ in range(count):
                    repeat()
            if self.has_gpu:
                torch.cuda.synchronize()

        return np.array([each.item() for each in results]) if row.loss else results[-1].cpu().numpy(), run
