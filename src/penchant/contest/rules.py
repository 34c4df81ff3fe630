"""The rules that an organiser can set, and the arithmetic of scores and prizes."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from decimal import ROUND_HALF_EVEN, Decimal

from penchant.errors import SettingError

Clock = Callable[[], float]
"""Gives the time in seconds since 1970, as `time.time` does."""

DAY = 86_400
_MOST_DAYS = 36_500


@dataclass(frozen=True, kw_only=True)
class Rules:
    title: str = "Prediction contest"
    per_day: int = 1
    """Submissions that a team may make in any 24 hours."""
    decimals: int = 4
    """Scores are shown and compared to this many."""
    deadline: float | None = None
    grand_prize: float = 10.0
    """The improvement on the reference, in percent, that opens the last call. 0 offers no such prize."""
    last_call_days: float = 30.0
    progress_prize: float = 1.0
    """The improvement on the last mark, in percent, that wins a period's prize. 0 offers no such prize."""
    progress_days: float = 7.0
    merges: bool = True

    def __post_init__(self) -> None:
        if not 0 < len(self.title.strip()) <= 100:
            raise SettingError("--title must have from 1 to 100 characters.")
        for name, least, most in (
            ("per_day", 1, 10_000),
            ("decimals", 1, 8),
            ("grand_prize", 0, 99),
            ("progress_prize", 0, 99),
            ("last_call_days", 0.001, _MOST_DAYS),
            ("progress_days", 0.001, _MOST_DAYS),
        ):
            if not least <= (value := getattr(self, name)) <= most:
                raise SettingError(f"--{name.replace('_', '-')} must be from {least:,} to {most:,}, not {value:g}.")

    def check_deadline(self, now: float) -> None:
        if self.deadline is not None and self.deadline <= now:
            raise SettingError(f"The deadline, {spoken(self.deadline)}, has passed. Give a later --deadline.")

    def rounded(self, rmse: float) -> float:
        return round(rmse, self.decimals)

    def target(self, mark: float, percent: float) -> float:
        """The highest score that beats a mark by this much.

        In decimal and half to even, which gives both of the Prize's: 0.8563 from 0.9514, and 0.8572 from 0.9525.
        """
        step, start = Decimal(10) ** -self.decimals, Decimal(str(self.rounded(mark)))
        exact = start * (100 - Decimal(str(percent))) / 100
        # However coarse the rounding, equalling the mark does not beat it.
        return float(min(exact.quantize(step, ROUND_HALF_EVEN), start - step))

    def improvement(self, rmse: float, reference: float) -> float:
        """A share, from the rounded scores, so that it tells no more than they do."""
        return round(1 - self.rounded(rmse) / self.rounded(reference), 4) + 0.0


def parse_deadline(text: str) -> float | None:
    """A date alone means the end of that day, and a time with no zone is in UTC."""
    text = text.strip()
    if text.lower() == "none":
        return None
    try:
        is_date = len(text) <= len("2030-05-31")
        moment = datetime.combine(date.fromisoformat(text), time(23, 59, 59)) if is_date else _moment(text)
        return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC).timestamp()
    except ValueError, OverflowError:
        raise SettingError(f"--deadline takes 2030-05-31, 2030-05-31T17:00+02:00 or none, not {text!r}.") from None


def stamp(seconds: float) -> str:
    """For programs: `2009-07-26T18:18:28Z`."""
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def spoken(moment: float | str) -> str:
    """For people, from seconds or a stamp: `2009-07-26 18:18:28 UTC`."""
    return (moment if isinstance(moment, str) else stamp(moment)).replace("T", " ").replace("Z", " UTC")


def _moment(text: str) -> datetime:
    return datetime.fromisoformat(text.removesuffix(" UTC"))
