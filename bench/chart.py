"""Draws docs/performance.svg from the last column of the first table in docs/performance.md."""

import math
import re
from html import escape
from pathlib import Path

PAGE = Path(__file__).resolve().parents[1] / "docs/performance.md"
LABEL_WIDTH = 430
PARITY_X = LABEL_WIDTH + 70
PIXELS_PER_TENFOLD = 130
ROW_HEIGHT = 22
WIDTH = 860


def ratios() -> list[tuple[str, float]]:
    table = next(part for part in PAGE.read_text().split("\n\n") if part.startswith("|"))
    rows = [[cell.strip() for cell in line.strip("|").split("|")] for line in table.splitlines()]
    return [
        (f"{row[0]} ({row[1]})", float(found[1]))
        for row in rows
        if (found := re.fullmatch(r"\**([\d.]+)×\**", row[-1]))
    ]


def x_of(ratio: float) -> float:
    return round(PARITY_X + PIXELS_PER_TENFOLD * math.log10(ratio), 1)


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'


def main() -> None:
    bars = ratios()
    bottom = ROW_HEIGHT * len(bars) + 10
    shapes = ['<rect width="100%" height="100%" fill="white"/>']
    for tick in (0.5, 1, 2, 10, 100):
        colour = "#333" if tick == 1 else "#ddd"
        shapes.append(f'<path d="M{x_of(tick)} 4V{bottom}" stroke="{colour}"/>')
        shapes.append(text(x_of(tick), bottom + 16, f"{tick}×", "middle"))
    shapes.append(text(x_of(10), bottom + 36, "times the peer's speed", "middle"))
    for row, (label, ratio) in enumerate(bars):
        top = 8 + row * ROW_HEIGHT
        left, right = sorted((x_of(1), x_of(ratio)))
        colour = "#2a6fb0" if ratio >= 1 else "#c8502d"
        size = f'width="{right - left:.1f}" height="15"'
        shapes.append(f'<rect x="{left}" y="{top}" {size} fill="{colour}"/>')
        shapes.append(text(LABEL_WIDTH, top + 12, label, "end"))
        shapes.append(text(right + 5, top + 12, f"{ratio:g}×"))
    size = f'width="{WIDTH}" height="{bottom + 46}"'
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    )
    PAGE.with_suffix(".svg").write_text("\n".join([head, *shapes, "</svg>\n"]))


if __name__ == "__main__":
    main()
