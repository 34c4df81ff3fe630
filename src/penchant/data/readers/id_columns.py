"""Columns of ids, with what spreadsheets and exports did to them undone."""

import numpy as np
import polars as pl
import xxhash

from penchant.arrays import Codes, Longs
from penchant.data.ids import Ids, as_integers, id_texts
from penchant.data.readers import limits
from penchant.data.readers.numbers import MISSING, refuse_any, tidy_text
from penchant.data.readers.parts import DecimalMark, Locate, Part, by_row
from penchant.errors import DataError

_WIDENED = r"^(-?[0-9]+)[.,]0+$"
_GROUPED = r"^[1-9][0-9]{0,2}([.,\s][0-9]{3})+$"
_EXPONENT = r"^[0-9]([.,][0-9]+)?[eE]\+[0-9]{2}$"
_ROUNDED_FROM = 1e11
_ALWAYS_MISSING = ("", "\\N", "NULL", "<NA>", "#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!")


def ids_in(table: Part, column: str) -> pl.Series:
    """A column's ids as text: cleaned if they come from a file, and otherwise as they are."""
    cells = table.frame[column]
    return clean_ids(cells, table.locate, table.usual_decimal) if table.from_file else id_texts(cells)


def clean_ids(column: pl.Series, locate: Locate = by_row, decimal: DecimalMark | None = None) -> pl.Series:
    """A file's ids as text, with null for a blank: no padding, and `17850` for a spreadsheet's `17850.0`."""
    ids, codes = encode_ids(column, locate, from_file=True, decimal=decimal)
    return ids.text.gather(pl.Series(codes).replace(-1, None)).rename(column.name)


def encode_ids(
    column: pl.Series, locate: Locate, *, from_file: bool, decimal: DecimalMark | None = None
) -> tuple[Ids, Codes]:
    """The distinct ids and each row's position among them, or -1. A file's ids may come as integers, to save time."""
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object):
        raise DataError(f"{locate(0)}: {column.name} holds {column.dtype}, where single ids are needed.")
    if column.dtype.is_float():
        column = column.fill_nan(None)
        exact_below = 2**24 if column.dtype == pl.Float32 else 2**53
        refuse_any(column.abs() >= exact_below, column, locate, "is too long for a float. Load ids as text or integers")
    if column.dtype == pl.Null:
        column = column.cast(pl.String)
    if from_file and column.dtype == pl.String and (integers := as_integers(column)) is not None:
        column = integers
    ids, codes = Ids.encode(column)
    if column.dtype.is_integer() or (column.dtype.is_float() and not from_file):
        return ids, codes

    def locate_first(position: int) -> str:
        return locate(int(np.argmax(codes == position)))

    text = ids.text.rename(column.name)
    too_long = text.str.len_bytes() > limits.ID_BYTES
    refuse_any(too_long, text, locate_first, f"is longer than an id may be ({limits.ID_BYTES:,} bytes). Is it an id?")
    cleaned = _cleaned(text, locate_first, decimal) if from_file else ids.values.set(text == "", None)
    if cleaned.equals(text if from_file else ids.values):
        return Ids(cleaned.rename("id")), codes
    ids, positions = Ids.encode(cleaned)
    return ids, np.append(positions, np.int32(-1))[codes]


def order_numbers(part: Part, column: str) -> Longs:
    """A number for each order that depends on its id alone, so that updates find the same orders."""
    ids, codes = encode_ids(part.frame[column], part.locate, from_file=True)
    is_number = ids.text.str.contains("^(0|[1-9][0-9]{0,17})$")
    numbers = np.full(len(ids) + 1, -1, np.int64)
    numbers[:-1][is_number.to_numpy()] = ids.text.filter(is_number).cast(pl.Int64).to_numpy()
    named = ids.text.filter(~is_number).cast(pl.Binary).to_list()
    numbers[:-1][~is_number.to_numpy()] = np.fromiter(map(xxhash.xxh3_64_intdigest, named), np.uint64) >> 2 | 1 << 62
    return numbers[codes]


def _cleaned(text: pl.Series, locate: Locate, decimal: DecimalMark | None) -> pl.Series:
    if text.str.contains("[^0-9A-Za-z_-]").any():
        # These keep a spreadsheet from running a cell, or from taking `007` or a long id for a number.
        text = tidy_text(text).str.replace(r"^'([=+\-@]|0[0-9]+$|[0-9]{5,}$)", "$1").str.replace('^="([^"]*)"$', "$1")
    if text.str.contains(r"^[-\d][\d.,+\seE]*$").any():
        text = _as_plain_numbers(text, locate, decimal)
    # `NA` or `None` could be a name, but not among ids that all hold digits.
    is_missing = text.str.to_lowercase().is_in(MISSING) | text.is_in(_ALWAYS_MISSING)
    if not text.filter(~is_missing).str.contains("[0-9]").all():
        is_missing = text.is_in(_ALWAYS_MISSING)
    return text.set(is_missing.fill_null(False), None)


def _as_plain_numbers(text: pl.Series, locate: Locate, decimal: DecimalMark | None) -> pl.Series:
    """Whole numbers that were saved as `17850.0`, `17,850`, `1e+05` or in full-width digits, as plain digits."""
    text = text.str.normalize("NFKC").zip_with(text.str.contains(r"^[\uff10-\uff19]+$"), text)
    has_exponent = text.str.contains(_EXPONENT)
    numbers = text.set(~has_exponent, None).str.replace(",", ".").cast(pl.Float64)
    refuse_any(numbers >= _ROUNDED_FROM, text, locate, "was rounded by a spreadsheet. Export the ids as text")
    text = numbers.cast(pl.Int64).cast(pl.String).zip_with((numbers % 1 == 0).fill_null(False), text)
    is_widened, is_grouped = text.str.contains(_WIDENED), text.str.contains(_GROUPED)
    is_short = text.str.contains("^[0-9]{0,3}$")
    if (is_grouped | is_short).all() and (is_short.any() or not is_widened.all()):
        # `1.001` beside `1` may well be an id of its own, unless points group thousands in this file.
        return text.str.replace_all(r"[.,\s]" if decimal == "comma" else r"[,\s]", "")
    if (text.str.contains(r"^[0-9]+[.,][0-9]+$") & ~is_widened).any():
        return text
    return text.str.replace(_WIDENED, "$1")
