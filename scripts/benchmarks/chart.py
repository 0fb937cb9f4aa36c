"""Comparisons as one SVG bar chart, each with a linear scale of its own."""

from collections.abc import Sequence
from html import escape

from .report import number
from .results import FLOOR, TRACELET, Comparison

WIDTH, ROW_HEIGHT, LABEL_WIDTH, BAR_WIDTH = 720, 20, 120, 460
COLOURS = {TRACELET: "#d9541e", FLOOR: "#c9ced4"}
PEER_COLOUR = "#6c8ebf"
# A longer bar is broken off, so that the close contenders can still be told apart.
MOST_TIMES_TRACELET = 12


def bars(comparison: Comparison, top: int) -> list[str]:
    medians = {name: comparison.figure(name).median for name in comparison.rounds}
    longest = max(medians.values())
    full_scale = min(longest, MOST_TIMES_TRACELET * abs(medians[TRACELET])) or 1
    shapes = [f'<text x="10" y="{top}" font-weight="bold">{escape(comparison.title)}</text>']
    for row, (name, value) in enumerate(sorted(medians.items(), key=lambda item: item[1]), 1):
        y = top + row * ROW_HEIGHT
        end = LABEL_WIDTH + max(1, round(BAR_WIDTH * min(1, value / full_scale)))
        shapes += [
            f'<text x="{LABEL_WIDTH - 8}" y="{y}" text-anchor="end">{escape(name)}</text>',
            f'<rect x="{LABEL_WIDTH}" y="{y - 12}" width="{end - LABEL_WIDTH}" height="15" '
            f'fill="{COLOURS.get(name, PEER_COLOUR)}"/>',
            f'<text x="{end + 6}" y="{y}">{number(value)} {escape(comparison.unit)}</text>']
        if value > full_scale:
            shapes.append(f'<path d="M{end - 24} {y + 4}l8 -17" stroke="white" stroke-width="5"/>')
    return shapes


def draw(comparisons: Sequence[Comparison]) -> str:
    shapes: list[str] = []
    top = ROW_HEIGHT + 4
    for comparison in comparisons:
        shapes += bars(comparison, top)
        top += (len(comparison.rounds) + 2) * ROW_HEIGHT
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{top - ROW_HEIGHT}" '
        'font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" fill="white"/>', *shapes, "</svg>\n"])
