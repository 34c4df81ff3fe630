"""Numbers as people and spreadsheets write them."""

import polars as pl

from penchant.data.readers.parts import DecimalMark, Locate, by_row, shortened
from penchant.errors import DataError

MISSING = ("", "?", "-", "\u2013", "\u2014", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n")
"""What stands for an empty cell, in lower case."""

_UNSEEN = " \0\u200b\u200e\u200f\u202a\u202c\u2060\ufeff"
"""Padding, with what comes unseen when text is copied from a page."""
_MARKS = {"point": ".", "comma": ","}
_GAP = "[ '\u2019]"
_IN_DOUBT = "could have a decimal mark or a thousands mark. Say which with --decimal point or --decimal comma"
_TRUTHS = {"true": "1", "yes": "1", "false": "0", "no": "0"}


def parse_numbers(
    column: pl.Series,
    locate: Locate = by_row,
    *,
    decimal: DecimalMark | None = None,
    usual_decimal: DecimalMark | None = None,
) -> pl.Series:
    """Finite Float64, with null for a blank. Anything else is an error that says where it stands.

    `1,234` and `1.234` are settled by `decimal`, or by the rest of the column, or else by what is usual in the file.
    """
    if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
        numbers = column.cast(pl.Float64)
    else:
        text = as_text(column, locate)
        numbers = text.cast(pl.Float64, strict=False)
        may_be_grouped = (decimal or usual_decimal) != "point" and text.str.contains(r"\.\d{3}$").any()
        if numbers.null_count() > text.null_count() or may_be_grouped or decimal == "comma":
            numbers = _from_spellings(text, locate, decimal, usual_decimal)
    if numbers.is_finite().all():
        return numbers
    refuse_any(numbers.is_infinite(), column, locate, "is not a finite number. Correct it or leave it blank")
    return numbers.fill_nan(None)


def as_text(column: pl.Series, locate: Locate) -> pl.Series:
    try:
        return column.cast(pl.String)
    except pl.exceptions.PolarsError as error:
        raise DataError(f"{locate(0)}: {column.name} holds {column.dtype}, where single values are needed.") from error


def tidy_text(column: pl.Series) -> pl.Series:
    """Without padding, in one spelling of each accent and space, and null where it is empty."""
    text = column.cast(pl.String).str.normalize("NFC").str.replace_all("\u00a0", " ").str.strip_chars()
    return text.str.strip_chars(_UNSEEN).replace("", None)


def tidied(text: pl.Series) -> pl.Series:
    """In lower case and ordinary characters, without padding, and null where it stands for an empty cell."""
    text = text.str.normalize("NFKC").str.strip_chars().str.to_lowercase()
    return text.set(text.is_in(MISSING).fill_null(False), None)


def refuse_any(wrong: pl.Series, column: pl.Series, locate: Locate, problem: str) -> None:
    if wrong.any():
        row = wrong.arg_true()[0]
        raise DataError(f"{locate(row)}: {shortened(column[row])} in {column.name} {problem}.")


def _from_spellings(
    column: pl.Series, locate: Locate, decimal: DecimalMark | None, usual: DecimalMark | None
) -> pl.Series:
    distinct = column.unique().drop_nulls()
    text = tidied(distinct).replace(_TRUTHS).str.replace("\u2212", "-")
    text = text.str.replace(r"^\((.+)\)$", "-$1").str.replace(r"^([^-]+)-$", "-$1")
    text = text.str.replace_all(_GAP, "").zip_with(_is_grouped(text, _GAP).fill_null(False), text)

    def refuse(wrong: pl.Series, problem: str) -> None:
        refuse_any(column.is_in(distinct.filter(wrong).implode()), column, locate, problem)

    mark = decimal or _evident_mark(text)
    if mark is None:
        # Three decimals that end in 0 come from a fixed format, which would not leave other numbers bare.
        is_odd = text.str.contains(r"\.\d\d0$").any() and text.str.contains(r"^-?\d+$").any()
        if usual != "point":
            refuse(_is_grouped(text, "[.,]" if usual == "comma" or is_odd else ","), _IN_DOUBT)
        mark = "point"
    thousands = "," if mark == "point" else "."
    ungrouped = text.str.replace_all(thousands, "", literal=True)
    text = ungrouped.zip_with(_is_grouped(text, f"[{thousands}]").fill_null(False), text)
    numbers = text.str.replace(_MARKS[mark], ".", literal=True).cast(pl.Float64, strict=False)
    refuse(numbers.is_null() & text.is_not_null(), "is not a number. Correct it or leave it blank")
    if decimal == "comma":
        refuse(text.str.contains(".", literal=True), "has a decimal point, but --decimal says comma")
    return column.replace_strict(distinct, numbers, default=None, return_dtype=pl.Float64)


def _is_grouped(text: pl.Series, mark: str) -> pl.Series:
    return text.str.contains(rf"^[-+]?[1-9]\d{{0,2}}({mark}\d{{3}})+([.,]\d+)?$")


def _evident_mark(text: pl.Series) -> DecimalMark | None:
    """A mark is the decimal one if it follows the other or cannot be grouping, and is not if it comes twice."""
    marks: tuple[tuple[DecimalMark, str, str], ...] = (("comma", ",", r"\."), ("point", r"\.", ","))
    for name, mark, other in marks:
        follows = text.str.contains(rf"^[-+]?\d[\d.,]*{other}\d{{3}}({mark}\d+|{other}\d{{3}})$")
        alone = text.str.contains(rf"^[-+]?\d*{mark}\d+(e[-+]?\d+)?$") & ~_is_grouped(text, mark)
        if follows.any() or alone.any():
            return name
    return None
