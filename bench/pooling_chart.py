"""Draws the rows that pooling.py printed, as an SVG picture.

pooling_chart.py RESULTS PICTURE
"""

import math
import sys
from itertools import product
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

LEFT, TOP, PANEL, GAP, LINE = 100, 40, 170, 20, 20
LOWEST, HIGHEST = 0.6, 8
COLOURS = {"1": "#0072b2", "16": "#d55e00"}  # By batch.


def add(picture: Element, tag: str, text: str | None = None, **attributes: object) -> None:
    SubElement(picture, tag, {name.replace("_", "-"): str(value) for name, value in attributes.items()}).text = text


def draw_panel(picture: Element, left: int, layers: list[str], rows: list[list[str]]) -> None:
    def place(ratio: float) -> int:
        return round(left + PANEL * math.log(min(max(ratio, LOWEST), HIGHEST) / LOWEST, HIGHEST / LOWEST))

    bottom = TOP + LINE * len(layers)
    for ratio in 1, 2, 4, 8:
        add(picture, "path", d=f"M{place(ratio)} {TOP}V{bottom}", stroke="#444" if ratio == 1 else "#ddd")
        add(picture, "text", f"{ratio}\N{MULTIPLICATION SIGN}", x=place(ratio), y=bottom + 15, text_anchor="middle")
    for layer, batch, _, _, threads, *_, ratio_text, _ in rows:
        y = TOP + LINE * layers.index(layer) + (7 if batch == "1" else 13)
        colour = COLOURS[batch]
        add(
            picture,
            "circle",
            cx=place(float(ratio_text)),
            cy=y,
            r=3,
            stroke=colour,
            fill=colour if threads == "1" else "none",
        )


def main(results: str, target: str) -> None:
    lines = ([cell.strip() for cell in line.split("|")[1:-1]] for line in Path(results).read_text().splitlines())
    rows = [cells for cells in lines if len(cells) > 1 and cells[1] in COLOURS]
    layers = list(dict.fromkeys(row[0] for row in rows))
    width, height = LEFT + 4 * (PANEL + GAP), TOP + LINE * len(layers) + 50
    picture = Element(
        "svg",
        {
            "xmlns": "http://www.w3.org/2000/svg",
            "viewBox": f"0 0 {width} {height}",
            "font-family": "sans-serif",
            "font-size": "12",
        },
    )
    add(picture, "rect", width=width, height=height, fill="white")
    for number, layer in enumerate(layers):
        add(picture, "text", layer, x=LEFT - 10, y=TOP + LINE * number + 14, text_anchor="end")
    for number, (channels, direction) in enumerate(product(("first", "last"), ("forward", "backward"))):
        left = LEFT + number * (PANEL + GAP)
        add(picture, "text", f"channels {channels}, {direction}", x=left, y=TOP - 12, font_weight="bold")
        draw_panel(picture, left, layers, [row for row in rows if row[2:4] == [channels, direction]])
    legend = "Speed-up over the best peer. Blue: a batch of 1. Orange: 16. Filled: one thread. Open: all threads."
    add(picture, "text", legend, x=LEFT, y=height - 10)
    indent(picture, "")
    ElementTree(picture).write(target, "utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
