"""Draws each engine's speed as bars, with a panel for each thread count."""

import statistics
from collections.abc import Iterator, Sequence
from html import escape

from benchmark.cpu import CORBEL, Speed, by_threads, rivals_in

# Corbel's, and then its rivals'. They differ in lightness too, for readers who see fewer hues.
COLOURS = "#1f5fbf", "#555b63", "#e69f00", "#b4bac2", "#8fc1f0"
MARGIN, LABEL_WIDTH, PANEL_WIDTH, VALUE_WIDTH = 16, 130, 350, 56
TOP, BAR, GAP = 92, 12, 12


def text(x: float, y: float, words: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {attributes}>{escape(words)}</text>'


def rectangle(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.1f}" height="{height}" fill="{colour}"/>'


def relative_speeds(speeds: Sequence[Speed], baseline: str) -> dict[str, dict[str, float]]:
    """By case and engine. Only an engine that ran every case has a mean."""
    rows = {
        speed.case: {name: speed.ms[baseline] / ms for name, ms in speed.ms.items()}
        for speed in speeds
    }
    everywhere = [name for name in speeds[0].ms if all(name in row for row in rows.values())]
    means = {x: statistics.geometric_mean(row[x] for row in rows.values()) for x in everywhere}
    return rows | {"geometric mean": means}


def bars(
    left: float, top: float, row: dict[str, float], colours: dict[str, str], unit: float
) -> Iterator[str]:
    for index, (engine, colour) in enumerate(colours.items()):
        y, length = top + index * BAR, row.get(engine, 0) * unit
        yield rectangle(left, y, length, BAR - 1, colour)
        value = f"{row[engine]:.2f}" if engine in row else "no result"
        font = f'font-size="10" font-weight="{"bold" if engine == CORBEL else "normal"}"'
        yield text(left + length + 4, y + BAR - 2.5, value, font)


def chart(speeds: Sequence[Speed]) -> str:
    rivals = rivals_in(speeds)
    baseline = next((x for x in rivals if all(x in speed.ms for speed in speeds)), CORBEL)
    colours = dict(zip([CORBEL, *rivals], COLOURS, strict=False))
    panels = {count: relative_speeds(each, baseline) for count, each in by_threads(speeds).items()}
    fastest = max(x for rows in panels.values() for row in rows.values() for x in row.values())
    unit, pitch = (PANEL_WIDTH - VALUE_WIDTH) / fastest, len(colours) * BAR + GAP
    cases = list(next(iter(panels.values())))
    width, height = 2 * MARGIN + LABEL_WIDTH + len(panels) * PANEL_WIDTH, TOP + len(cases) * pitch

    title = f"Speed relative to {baseline} (longer is faster)"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" '
        'font-family="Helvetica, Arial, sans-serif" font-size="13" fill="#1f2328">',
        f"<title>{escape(title)}</title>",
        rectangle(0, 0, width, height, "white"),
        text(MARGIN, 26, title, 'font-size="15" font-weight="bold"'),
    ]
    x = MARGIN
    for engine, colour in colours.items():
        parts += [rectangle(x, 40, BAR, BAR, colour), text(x + BAR + 5, 51, engine)]
        x += 40 + 7 * len(engine)
    for index, case in enumerate(cases):
        middle = TOP + index * pitch + len(colours) * BAR / 2 + 4
        parts.append(text(MARGIN + LABEL_WIDTH - 8, middle, case, 'text-anchor="end"'))
    for column, (count, rows) in enumerate(panels.items()):
        left = MARGIN + LABEL_WIDTH + column * PANEL_WIDTH
        heading = f"{count} thread{'s' * (count > 1)}"
        parts.append(text(left, TOP - 12, heading, 'font-weight="bold"'))
        for index, row in enumerate(rows.values()):
            parts += bars(left, TOP + index * pitch, row, colours, unit)
    return "\n".join([*parts, "</svg>\n"])
