"""The picture of the families' speed-ups, from the tables in docs/performance.md."""

import math

from .table import ROOT

LEFT, TOP, PANEL, GAP, LINE = 125, 40, 280, 30, 20
LOWEST, HIGHEST = 0.75, 6
PANELS = {
    "Inference of the families": "Inference, against the best peer",
    "Training of the families": "Training, against PyTorch",
}
SERIES = {"Ratio": ("1 thread", "#0072b2", 7), "Ratio on 16": ("16 threads", "#d55e00", 13)}


def rows_under(heading: str) -> list[dict[str, str]]:
    section = (ROOT / "docs/performance.md").read_text("utf-8").split(f"# {heading}\n")[1].split("\n#")[0]
    names, _, *rows, _ = (line.strip("| ").split(" | ") for line in section.splitlines() if line.startswith("|"))
    return [dict(zip(names, row, strict=True)) for row in rows]


def panel(left: int, title: str, rows: list[dict[str, str]]) -> list[str]:
    def place(ratio: float) -> int:
        return round(left + PANEL * math.log(ratio / LOWEST, HIGHEST / LOWEST))

    bottom = TOP + LINE * len(rows)
    parts = [f'<text x="{left}" y="{TOP - 14}" font-weight="bold">{title}</text>']
    for ratio in 1, 2, 4:
        parts.append(f'<path d="M{place(ratio)} {TOP}V{bottom}" stroke="{"#444" if ratio == 1 else "#ddd"}"/>')
        parts.append(f'<text x="{place(ratio)}" y="{bottom + 16}" text-anchor="middle">{ratio}&#215;</text>')
    for number, row in enumerate(rows):
        for column, (_, colour, drop) in SERIES.items():
            line = f"M{place(1)} {TOP + LINE * number + drop}H{place(float(row[column]))}"
            parts.append(f'<path d="{line}" stroke="{colour}" stroke-width="6"/>')
    return parts


def picture() -> str:
    names = [row["Network"] for row in rows_under(next(iter(PANELS)))]
    width, height = LEFT + 2 * (PANEL + GAP), TOP + LINE * len(names) + 50
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}"',
        'font-family="sans-serif" font-size="13">',
        f'<rect width="{width}" height="{height}" fill="white"/>',
    ]
    for number, name in enumerate(names):
        parts.append(f'<text x="{LEFT - 8}" y="{TOP + LINE * number + 14}" text-anchor="end">{name}</text>')
    for number, (heading, title) in enumerate(PANELS.items()):
        parts += panel(LEFT + number * (PANEL + GAP), title, rows_under(heading))
    for number, (label, colour, _) in enumerate(SERIES.values()):
        parts.append(f'<text x="{LEFT + 110 * number}" y="{height - 10}" fill="{colour}">&#9632; {label}</text>')
    return "\n".join([*parts, "</svg>\n"])
