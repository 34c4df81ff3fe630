"""Times in their usual spellings, as seconds since 1970."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal

import polars as pl

from penchant.data.lines import DAY, LEAST_DATE
from penchant.data.readers.numbers import as_text, parse_numbers, refuse_any, tidied
from penchant.data.readers.parts import Locate, by_row
from penchant.errors import DataError
from penchant.reporting import notice

DateOrder = Literal["dmy", "mdy", "ymd"]

_SERIAL_OF_1970 = 25_569
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec"
_MONTH_NUMBERS = {name: str(number) for number, name in enumerate(_MONTHS.split(), 1)}
_MOMENT = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,]*\s+)?"
    r"(?P<first>[0-9]{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?P<mark>[-/., ]+)"
    r"(?P<second>[0-9]{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?[-/., ]+(?P<third>[0-9]{1,4})"
    r"(?:(?:[t_, ]+| at )(?P<hour>[0-9]{1,2})[:.](?P<minute>[0-9]{2})(?:[:.](?P<seconds>[0-9]{2})(?:[.,][0-9]+)?)?"
    r"\s*(?P<half>[ap])?(?:\.?m\.?)?"
    r"\s*(?:z|utc|gmt)?\s*(?:(?P<sign>[-+])(?P<zone_hours>[01][0-9]|[0-9]):?(?P<zone_minutes>[0-9]{2})?)?)?$"
)
_RESPELT = {
    # 20240131T183000Z
    r"^((?:19|20)\d\d)(\d\d)(\d\d)[t ](\d\d):?(\d\d):?(\d\d)?": "$1-$2-$3 $4:$5:$6",
    # Wed Jan 31 18:30:00 +0000 2024
    r"^(\w+ \w+ +\d+) (\d+:\d\d.*) (\d{4})$": "$1 $3 $2",
    # 31JAN2024
    r"^(\d\d?)([a-z]{3})(\d+):?": "$1 $2 $3 ",
    # The name of a zone after its offset
    r"([-+]\d\d:?\d\d)\s*[(\[].+[)\]]$": "$1",
    # 6 PM
    r" (\d\d?) ?([ap]m)$": " $1:00 $2",
}
"""Rarer spellings, and how `_MOMENT` would have them."""
_NUMBER = r"^[-+]?[0-9]+([., ][0-9]{3})*([.,][0-9]+)?(e[-+]?[0-9]+)?$"
_REGULAR = re.compile(
    r"(?P<year_first>\d\d)?\d\d?(?P<mark>[-/.])\d\d?(?P=mark)(?(year_first)\d\d?|\d{4})"
    r"(?:(?P<gap>[T ])\d\d?:\d\d(?P<seconds>:\d\d(?P<fraction>\.\d+)?)?(?P<half> [AP]M)?"
    r"(?:(?P<utc>Z| UTC)|(?P<offset> ?)[-+]\d\d(?::?\d\d)?)?)?"
)
_SAMPLE = 300
_YEAR_1000 = -30_610_224_000
_NOT_A_TIME = "is not a date or a time. Write it like 2024-01-31 18:30, or leave it blank"


def parse_times(column: pl.Series, locate: Locate = by_row, *, date_order: DateOrder | None = None) -> pl.Series:
    """Int64 seconds, with null for a blank. Small numbers are the data's own count of days or steps, and are kept."""
    return TimeReader(date_order).read(column, locate)


@dataclass
class TimeReader:
    """Remembers the order of day and month from one part of a table to the next."""

    order: DateOrder | None = None
    has_option: bool = True
    """Whether the user can give the order."""

    def read(self, column: pl.Series, locate: Locate) -> pl.Series:
        if column.dtype in (pl.Date, pl.Datetime):
            return column.dt.epoch("s")
        if column.dtype.is_numeric() or column.dtype == pl.Null:
            return _from_numbers(column if column.dtype.is_integer() else parse_numbers(column, locate), locate)
        text = as_text(column, locate)
        if (seconds := self._in_one_format(text, locate)) is not None:
            return seconds
        distinct = text.unique(maintain_order=True).drop_nulls()
        seconds = self._from_text(distinct, lambda position: locate(text.index_of(distinct[position]) or 0))
        return text.replace_strict(distinct, seconds, default=None, return_dtype=pl.Int64)

    def _in_one_format(self, text: pl.Series, locate: Locate) -> pl.Series | None:
        """The quick way, for a column that a program wrote: whole numbers, or times all spelt like the first."""
        sample = text.gather_every(len(text) // _SAMPLE + 1).drop_nulls()
        if not sample.cast(pl.Int64, strict=False).has_nulls():
            numbers = text.cast(pl.Int64, strict=False)
            return _from_numbers(numbers, locate) if numbers.null_count() == text.null_count() else None
        if not (spelling := _REGULAR.fullmatch(sample[0])):
            return None
        trial = replace(self)
        if not spelling["year_first"] and self.order is None:
            with suppress(DataError):
                trial._from_text(sample, by_row)
        if not spelling["year_first"] and trial.order not in ("dmy", "mdy"):
            return None
        seconds = text.str.to_datetime(_format_of(spelling, trial.order), strict=False, cache=False).dt.epoch("s")
        # A year of two digits would pass for one of the first century.
        if seconds.null_count() > text.null_count() or (seconds < _YEAR_1000).any():
            return None
        self.order = trial.order
        return seconds

    def _from_text(self, column: pl.Series, locate: Locate) -> pl.Series:
        # MySQL writes zeros for no date.
        text = tidied(column.str.replace(r"^\s*0000-00-00.*", ""))
        is_number = text.str.contains(_NUMBER).fill_null(False)
        if is_number.sum() == len(text) - text.null_count():
            rounded = text.str.contains(r"^\d[.,]\d{1,5}e\+(09|1\d)$")
            if len(text) > 1 and rounded.all():
                refuse_any(rounded, column, locate, "was rounded by a spreadsheet. Export it with all its digits")
            return _from_numbers(parse_numbers(column, locate, usual_decimal="point"), locate)
        pieces = text.str.extract_groups(_MOMENT).struct.unnest()
        if pieces["first"].null_count() > text.null_count():
            text = _respelt(text)
            pieces = text.str.extract_groups(_MOMENT).struct.unnest()
        seconds = pieces.select(self._date(pieces, column, locate).dt.epoch("s") + _time_of_day()).to_series()
        refuse_any(seconds.is_null() & text.is_not_null(), column, locate, _NOT_A_TIME)
        return seconds

    def _date(self, pieces: pl.DataFrame, column: pl.Series, locate: Locate) -> pl.Expr:
        first, second, third = pl.col("first"), pl.col("second"), pl.col("third")
        named_first, named_second = first.str.contains("^[a-z]"), second.str.contains("^[a-z]")
        long_first = first.str.contains("^[0-9]{4}")
        in_doubt = pieces.select(~named_first & ~named_second & ~long_first).to_series().fill_null(False)
        if self.order is None and in_doubt.any():
            self.order = self._evident_order(pieces, in_doubt, column, locate)
        year_first = long_first | (~named_first & ~named_second & (self.order == "ymd"))
        month_first = named_first | (~named_second & ~year_first & (self.order == "mdy"))
        year = pl.when(year_first).then(first).otherwise(third)
        month = pl.when(month_first).then(first).otherwise(second).str.head(3).replace(_MONTH_NUMBERS)
        day = pl.when(year_first).then(third).when(month_first).then(second).otherwise(first)
        century = pl.when(year.str.len_bytes() == 4).then(pl.lit("")).when(year < "70").then(pl.lit("20"))
        year = pl.when(year.str.len_bytes().is_in([2, 4])).then(century.otherwise(pl.lit("19")) + year)
        return pl.concat_str(year, month, day, separator="-").str.to_date("%Y-%m-%d", strict=False)

    def _evident_order(
        self, pieces: pl.DataFrame, in_doubt: pl.Series, column: pl.Series, locate: Locate
    ) -> DateOrder | None:
        first, second, third = (pieces[name].cast(pl.Int32, strict=False) for name in ("first", "second", "third"))
        lasts = third.filter(in_doubt)
        if (lasts <= 31).all() and lasts.n_unique() > first.filter(in_doubt).n_unique() + 1:
            # Data has more days of the month than years, so this may well be 24-01-31.
            refuse_any(
                in_doubt & (first > 12), column, locate, f"could have the day or the year first. {self._mend('ymd')}"
            )
        if (in_doubt & (first > 12)).any():
            return "dmy"
        if (in_doubt & (second > 12)).any():
            return "mdy"
        # No custom puts the month first between dots.
        if pieces["mark"].filter(in_doubt).str.starts_with(".").all():
            return "dmy"
        problem = f"could have the day or the month first. {self._mend('mdy')}"
        refuse_any(in_doubt & (first != second), column, locate, problem)
        return None

    def _mend(self, other: DateOrder) -> str:
        if self.has_option:
            return f"Say which with --date-order dmy or --date-order {other}"
        return "Write dates like 2024-01-31"


def _respelt(text: pl.Series) -> pl.Series:
    for spelling, usual in _RESPELT.items():
        text = text.str.replace(spelling, usual)
    return text.str.strip_chars(" :")


def _format_of(spelling: re.Match[str], order: DateOrder | None) -> str:
    fields = "Ymd" if spelling["year_first"] else "dmY" if order == "dmy" else "mdY"
    date = spelling["mark"].join(f"%{field}" for field in fields)
    if not spelling["gap"]:
        return date
    clock = ("%I:%M" if spelling["half"] else "%H:%M") + ":%S" * bool(spelling["seconds"])
    clock += "%.f" * bool(spelling["fraction"]) + " %p" * bool(spelling["half"])
    zone = spelling["utc"] or ("" if spelling["offset"] is None else spelling["offset"] + "%#z")
    return date + spelling["gap"] + clock + zone


def _time_of_day() -> pl.Expr:
    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Int64).fill_null(0)

    half = pl.col("half")
    hour = pl.when(half.is_null()).then(number("hour")).otherwise(number("hour") % 12 + 12 * (half == "p"))
    zone = (3600 * number("zone_hours") + 60 * number("zone_minutes")) * (1 - 2 * pl.col("sign").eq_missing("-"))
    is_valid = (number("hour") <= 24) & (number("minute") < 60) & (number("seconds") <= 60)
    is_valid &= half.ne_missing("a") | (number("hour") <= 12)
    return pl.when(is_valid).then(3600 * hour + 60 * number("minute") + number("seconds") - zone)


def _from_numbers(numbers: pl.Series, locate: Locate) -> pl.Series:
    low: Any = numbers.min()
    high: Any = numbers.max()
    if low is None:
        return numbers.cast(pl.Int64)
    if max(-low, high) > 9e18:
        refuse_any(numbers.cast(pl.Float64).abs() > 9e18, numbers, locate, _NOT_A_TIME)
    if low > 20_000 and high < 80_000 and ("date" in numbers.name.lower() or (numbers % 1 != 0).any()):
        # Spreadsheets count days from 1900.
        return ((numbers.cast(pl.Float64) - _SERIAL_OF_1970) * DAY).round().cast(pl.Int64)
    if high < LEAST_DATE and numbers.dtype.is_float() and (numbers % 1 != 0).any():
        notice(f"The fractions in {numbers.name} were dropped. If their order matters, multiply them to whole numbers.")
    whole = (numbers.floor() if numbers.dtype.is_float() else numbers).cast(pl.Int64)
    for scale, pattern in ((1, "%Y%m%d"), (10_000, "%Y%m%d%H%M"), (1_000_000, "%Y%m%d%H%M%S")):
        # Among dates written so, 0 is none.
        if 19_000_000 * scale < high < 21_000_000 * scale and (low == 0 or low > 19_000_000 * scale):
            dated = whole.replace(0, None)
            moments = dated.cast(pl.String).str.to_datetime(pattern, strict=False)
            if moments.null_count() == dated.null_count():
                return moments.dt.epoch("s")
    if low > 1_000_000 and high < 32_000_000 and (whole % 10_000).is_between(1970, 2069).all():
        problem = "could be a date with the day or the month first. Write it like 2024-01-31"
        refuse_any(whole.is_not_null() & ("date" in numbers.name.lower()), numbers, locate, problem)
    # As seconds these would be after the year 5000, so they are milliseconds, microseconds or nanoseconds.
    while max(-low, high) >= 1e11:
        whole = (whole // 1000).zip_with((whole.abs() >= 10**11).fill_null(False), whole)
        low, high = low // 1000, high // 1000
    return whole
