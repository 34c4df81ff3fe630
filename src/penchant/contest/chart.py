"""The chart of progress, as places in percent of its width and height, so that its text never scales."""

import math
from datetime import UTC, datetime
from typing import Any, NamedTuple

from penchant.contest.rules import DAY, spoken
from penchant.contest.standings import Standings

_MOST_DOTS = 400
_LOWEST_SHOWN = -0.1
"""Anything worse sits on the bottom edge, so that one broken submission does not flatten the rest."""


class Mark(NamedTuple):
    x: float
    y: float
    label: str = ""


def progress_chart(standings: Standings, steps: list[dict[str, Any]]) -> dict[str, Any]:
    """`steps` are the submissions with which a team bettered its own score, earliest first."""
    rules, start = standings.rules, standings.setup.opened
    goal = rules.grand_prize / 100
    gains = [max(step["improvement"], _LOWEST_SHOWN) for step in steps]
    tick = _round_step((max(*gains, goal, 0.01) - min(*gains, 0)) / 4)
    bottom, top = math.floor(min(*gains, 0) / tick), math.floor(max(*gains, goal, 0) / tick + 1e-9) + 1
    span = max((standings.end if standings.is_closed and standings.end else standings.now) - start, 1)

    def height(gain: float) -> float:
        return round(100 * (top - gain / tick) / (top - bottom), 2)

    dots: list[Mark] = []
    records: list[Mark] = []
    for step, gain in zip(steps, gains, strict=True):
        across = (datetime.fromisoformat(step["time"]).timestamp() - start) / span
        label = f"{step['team']}: {step['quiz']:.{rules.decimals}f} at {spoken(step['time'])}"
        dots.append(Mark(round(100 * min(max(across, 0), 1), 2), height(gain), label))
        if not records or dots[-1].y < records[-1].y:
            records.append(dots[-1])
    pattern = "%Y-%m-%d" if span > 3 * DAY else "%d %b %H:%M"
    return {
        "dots": [dot for dot in dots[-_MOST_DOTS:] if dot not in records],
        "records": records,
        "grid": [Mark(0, height(line * tick), f"{100 * line * tick:.3g}%") for line in range(bottom, top + 1)],
        "dates": [datetime.fromtimestamp(start + part, UTC).strftime(pattern) for part in (0, span)],
        "reference": height(0),
        "goal": height(goal) if goal else None,
    }


def _round_step(rough: float) -> float:
    power = 10.0 ** math.floor(math.log10(rough))
    return next(size * power for size in (1, 2, 5, 10) if size * power >= rough)
