"""The geometry of a stacked bar chart, in percent, so that the SVG fits any width."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date

_GRID_LINES = 4
_DATE_LABELS = 4
_FILL = 0.74


@dataclass(frozen=True)
class Block:
    series: int
    x: float
    y: float
    width: float
    height: float
    title: str


@dataclass(frozen=True)
class Chart:
    """`levels` and `dates` are labels by their position on each axis."""

    blocks: Sequence[Block]
    levels: Mapping[float, str]
    dates: Mapping[float, str]


def stacked(
    days: Mapping[date, Sequence[float]], names: Sequence[str], shown: Callable[[float], str]
) -> Chart:
    """Each day has an amount for each name."""
    step = _round_step(max(map(sum, days.values())) / _GRID_LINES)
    top, slot = step * _GRID_LINES, 100 / len(days)
    every = math.ceil(len(days) / _DATE_LABELS)
    blocks, dates = [], {}
    for index, (day, amounts) in enumerate(days.items()):
        label, y = f"{day.day} {day:%b}", 100.0
        if index % every == every // 2:
            dates[slot * (index + 0.5)] = label
        for series, (name, amount) in enumerate(zip(names, amounts, strict=True)):
            if amount > 0:
                y -= (height := 100 * amount / top)
                x, title = slot * (index + (1 - _FILL) / 2), f"{label}, {name}: {shown(amount)}"
                blocks.append(Block(series, x, y, slot * _FILL, height, title))
    levels = {100 - 100 * n / _GRID_LINES: shown(step * n) for n in range(_GRID_LINES + 1)}
    return Chart(blocks, levels, dates)


def _round_step(least: float) -> float:
    if least <= 0:
        return 1
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * m for m in (1, 1.5, 2, 3, 4, 5, 6, 8, 10, 15) if power * m >= least)
