"""Runs two examples, and draws the tables that they write.

example_pictures.py FOLDER_OF_PROGRAMS FOLDER_OF_PICTURES
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

TRUTH, NETWORK = "#999999", "#0072b2"


def burgers(figure: Figure, table: NDArray[np.float64]) -> None:
    for axes, rows in zip(figure.subplots(1, 4, sharey=True), np.split(table, 4), strict=True):
        x, t, found, exact = rows.T
        axes.plot(x, exact, color=TRUTH, linewidth=4, label="Exact")
        axes.plot(x, found, color=NETWORK, linewidth=1.2, label="Network")
        axes.set(title=f"t = {t[0]:g}", xlabel="x")
    figure.axes[0].set_ylabel("u")
    figure.legend(handles=figure.axes[0].lines, frameon=False, loc="outside right center")


def lorenz96(figure: Figure, table: NDArray[np.float64]) -> None:
    x, exact, learned = table[table[:, 0].argsort()].T
    axes = figure.subplots()
    axes.plot(x, exact, ".", color=TRUTH, markersize=3, label="The two-scale model, after training")
    axes.plot(x, learned, color=NETWORK, label="The learned closure")
    axes.set(xlabel="Large-scale variable", ylabel="Tendency from the small scales")
    axes.legend(frameon=False)


def main(programs: str, pictures: str) -> None:
    mpl.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "neurtran"})
    for draw in (burgers, lorenz96):
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run([Path(programs, draw.__name__), table := Path(folder, "table.txt")], check=True)
            figure = Figure((8, 2.8), layout="constrained")
            draw(figure, np.loadtxt(table))
        figure.savefig(Path(pictures, draw.__name__ + ".svg"), metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main(*sys.argv[1:])
