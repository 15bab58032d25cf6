"""Whether training in bfloat16 reaches the accuracy of float32, through the program.

    gpu_accuracy.py PROGRAM FASHION_MNIST_FOLDER [DEVICE]

Both precisions start from the same seeds, and are scored on data that they have not seen. The regression is the first
function of Friedman (1991), with ten inputs of which five count. With its usual noise of deviation 1, no model can
have an error below 1. Without noise, the error shows where the rounding itself sets a floor.

On a device other than CUDA it runs only float32. That only tries the script.
"""

import gzip
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, stdev

import numpy as np
from numpy.typing import NDArray

SEEDS = (1, 2, 3)

Array = NDArray[np.generic]


@dataclass(frozen=True)
class Task:
    name: str
    layers: str
    options: str
    arrays: tuple[Array, Array, Array, Array]  # The inputs and the targets, for training and then for the score.
    score: Callable[[Array, Array], float]


def fashion_mnist(folder: Path) -> Task:
    def read(name: str, header: int) -> NDArray[np.uint8]:
        return np.frombuffer(gzip.decompress((folder / f"{name}-ubyte.gz").read_bytes()), np.uint8, offset=header)

    def images(part: str) -> Array:
        return (read(f"{part}-images-idx3", 16).reshape(-1, 1, 28, 28) / 128 - 0.5).astype(np.float32)

    def labels(part: str) -> Array:
        return read(f"{part}-labels-idx1", 8).astype(np.int64)

    block = "conv2d({}, 3, padding=same, activation=relu) maxpool2d(2)"
    return Task(
        "Fashion-MNIST: accuracy, %",
        f"{block.format(32)} {block.format(64)} flatten dense(128, relu) dense(10)",
        "--loss cross_entropy --epochs 6 --batch-size 250 --schedule-steps 1440",
        (images("train"), labels("train"), images("t10k"), labels("t10k")),
        lambda found, wanted: 100 * float(np.mean(found.argmax(1) == wanted)),
    )


def friedman(noise: float) -> Task:
    random = np.random.default_rng(0)
    x = random.uniform(size=(220_000, 10))
    y = 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + 10 * x[:, 3] + 5 * x[:, 4]
    inputs, targets = x.astype(np.float32), (y + noise * random.normal(size=len(y))).astype(np.float32)[:, None]
    return Task(
        f"Friedman, noise {noise:g}: RMS error",
        "standardize dense(256, gelu) dense(256, gelu) dense(1) destandardize",
        "--loss mse --epochs 20 --batch-size 1000 --schedule-steps 4000",
        (inputs[:200_000], targets[:200_000], inputs[200_000:], targets[200_000:]),
        lambda found, wanted: float(np.sqrt(np.mean(np.square(np.subtract(found, wanted))))),
    )


def score_of(program: str, task: Task, choice: list[str], seed: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        x, y, tests, model, found = (f"{folder}/{name}" for name in ("x.npy", "y.npy", "t.npy", "m.h5", "f.npy"))
        for path, array in zip((x, y, tests), task.arrays, strict=False):
            np.save(path, array)
        training = [*task.options.split(), "--learning-rate", "2e-3", "--schedule", "cosine", "--seed", str(seed)]
        subprocess.run(
            [program, "train", task.layers, x, y, "--checkpoint", model, "-q", *training, *choice], check=True
        )
        subprocess.run([program, "predict", model, tests, found, "-q", *choice], check=True)
        return task.score(np.load(found), task.arrays[3])


def main(program: str, folder: str, device: str = "cuda") -> None:
    choices = {"float32": ["--device", device]}
    if device.startswith("cuda"):
        choices["bfloat16"] = ["--device", device, "--bfloat16"]
    print(f"Training in each precision: the mean and the deviation over {len(SEEDS)} seeds\n")
    print("| Task |", " | ".join(choices), "|\n|---|" + "--:|" * len(choices))
    for task in (fashion_mnist(Path(folder)), friedman(1), friedman(0)):
        with ThreadPoolExecutor(len(choices) * len(SEEDS)) as pool:
            runs = [[pool.submit(score_of, program, task, one, seed) for seed in SEEDS] for one in choices.values()]
        scores = [[run.result() for run in each] for each in runs]
        print(
            f"| {task.name} |", " | ".join(f"{mean(each):.4g} ± {stdev(each):.2g}" for each in scores), "|", flush=True
        )


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
