"""A history as someone types it: a title on each line, perhaps with a year and a rating, however they are set apart."""

import csv
import re
from collections.abc import Callable

import polars as pl

from penchant.data.readers.json_lines import ARRAY_START
from penchant.data.readers.parts import Part
from penchant.data.readers.streams import File
from penchant.data.readers.texts import plain_text
from penchant.data.spellings import LONGEST_TITLE

STARS = "\u2605\u2b50*"
YEAR = r"(?:18|19|20)[0-9]{2}"
_NUMBER = r"-?\d{1,3}(?:\.\d+)?"
_RATING = rf"{_NUMBER}\s*(?:(?:/|out of)\s*\d+|stars?)?|[{STARS}]+½?|½"
_BETWEEN = r"(?:\s*[,;\t|]+\s*|\s*[:=]\s+|\s+[-\u2013\u2014]\s+|(?<=\))\s+)"
_LINE = re.compile(rf"(?:[-*\u2022]\s+)?(.+?)(?:\s*[,;\t|]\s*({YEAR}))?(?:{_BETWEEN}({_RATING}))?[,;\t|]*")
_HEADER = re.compile(r"(?:title|name|film|movie|item)(?:\W+year)?(?:\W+(?:rating|stars|score))?", re.IGNORECASE)
_PLACE = re.compile(r"^\d{1,4}[.)]\s+")
_AFTER_A_SPACE = re.compile(rf"(?<=[^,;:|\s\u2013\u2014-]) +({_RATING})$")
_EVIDENT = rf"{_NUMBER}\s*(?:(?:/|out of)\s*(?:5|10|100)|stars?)|[\u2605\u2b50]+½?|\*+½?"
_RESPELT = {
    # Stars that are not filled, and what makes a star an emoji
    r"(?<=[\u2605\u2b50½])[\u2606\u2729]+|\ufe0f": "",
    # The day on which it was seen
    r"\s*[,;\t|]\s*(?:\d{4}-\d\d-\d\d[\d :TZ]*|\d{9,13})$": "",
    # A decimal comma
    r"((?:[;\t]\s?|[-,:=)\u2013\u2014] )\d{1,2}),(\d\d?(?:/\d+)?)$": r"\1.\2",
    # What can only be a rating needs nothing to set it apart.
    rf"(?<=[^,;:|=\s\u2013\u2014-]) +(?:[(\[]({_EVIDENT}|\d(?:\.\d)?)[)\]]|({_EVIDENT}))$": r"\t\1\2",
}


def typed_lines(file: File, is_title: Callable[[str], bool]) -> Part | None:
    """Columns `item`, `year` and perhaps `value`. None unless the file is plain text."""
    if (text := plain_text(file)) is None or ARRAY_START.match(text[:512].encode()):
        return None
    numbered = [(number, line.strip()[:LONGEST_TITLE]) for number, line in enumerate(text.split("\n"), 1)]
    numbered = [(number, line) for number, line in numbered if line.strip(",;") and not line.startswith("# ")]
    headed = bool(numbered and _HEADER.fullmatch(numbered[0][1]))
    numbers, lines = [number for number, _ in numbered[headed:]], [line for _, line in numbered[headed:]]
    if sum(bool(_PLACE.match(line)) for line in lines) > len(lines) / 2:
        lines = [_PLACE.sub("", line) for line in lines]
    # `Toy Story 2` may be a rating or a sequel.
    is_spaced = len(lines) > 1 and all(map(_AFTER_A_SPACE.search, lines))
    if is_spaced and sum(map(is_title, lines[:20])) <= len(lines[:20]) / 2:
        lines = [_AFTER_A_SPACE.sub(r"\t\1", line) for line in lines]
    frame = pl.DataFrame(list(map(_cells, lines)), dict.fromkeys(("item", "year", "value"), pl.String), orient="row")
    frame = frame.drop("value") if frame["value"].is_null().all() else frame
    return Part(frame, file.name, lambda row: f"{file.name}, line {numbers[row]:,}", headed, usual_decimal="point")


def _cells(line: str) -> tuple[str | None, ...]:
    for spelling, usual in _RESPELT.items():
        line = re.sub(spelling, usual, line)
    quoted = next(csv.reader([line], skipinitialspace=True)) if re.match(r'".*"\s*(,|$)', line) else [line]
    found = _LINE.fullmatch("\t".join(quoted))
    return found.groups() if found else (line, None, None)
