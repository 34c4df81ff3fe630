"""Reading an uploaded file of predictions. Nothing here sees a held-out rating, so no refusal can tell of one."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

import polars as pl

from penchant.arrays import Doubles
from penchant.contest.prize_text import is_prediction_file, prediction_parts
from penchant.data.readers import names
from penchant.data.readers.folders import Folder
from penchant.data.readers.id_columns import clean_ids
from penchant.data.readers.numbers import as_text, parse_numbers, tidied
from penchant.data.readers.parts import Hints, Part, is_blank_row, joined, shortened
from penchant.data.readers.streams import File, opened, text_blocks
from penchant.data.readers.tables import resolved, table_parts
from penchant.errors import DataError

_BYTES_A_ROW = 128
_SPARE_BYTES = 1 << 18
_NOT_TEXT = (b"PK\3\4", b"\xd0\xcf\x11\xe0", b"PAR1", b"ARROW1")
_PREDICTION = ("prediction", "predictions", "predicted", "predictedrating", "pred", "estimate", *names.RATING)
_QUICK_TYPES: dict[str, type[pl.DataType]] = {"user": pl.Int64, "item": pl.Int64, "prediction": pl.Float64}


def most_bytes(rows: int) -> int:
    return _SPARE_BYTES + _BYTES_A_ROW * rows


def too_large(name: str, limit: int) -> DataError:
    return DataError(
        f"{name} is too large: the limit is {limit:,} bytes, unpacked. Send only user, item and prediction."
    )


def read_submission(content: bytes, name: str, pairs: pl.DataFrame, scale: Sequence[float]) -> Doubles:
    """A prediction for each of the qualifying pairs, from a table or the Prize's prediction file, packed or not."""
    parts, rows = [], 0
    for part in _parts(content, name, most_bytes(len(pairs))):
        parts.append(part)
        if (rows := rows + len(part.frame)) > len(pairs):
            break
    if not rows:
        raise DataError(f"{name} has no predictions. The qualifying file has {len(pairs):,} rows.")
    table = joined(parts)
    _check_rows(table, pairs)
    return _predictions(table, scale)


def _parts(content: bytes, name: str, limit: int) -> Iterator[Part]:
    if len(content) > limit:
        raise too_large(name, limit)
    source = resolved(content)
    with opened(replace(source.rows[0] if isinstance(source, Folder) else source, name=name)) as stream:
        plain = stream.read(limit + 1)
    if len(plain) > limit:
        raise too_large(name, limit)
    file = File.holding(plain, name)
    if not plain.startswith(_NOT_TEXT):
        with file.open() as text:
            blocks = text_blocks(text, name)
            first = next(blocks, b"")
            if is_prediction_file(first):
                yield from prediction_parts(chain([first], blocks), name)
                return
        # Short lines are padded to the header's width, so a small file can make a huge table.
        widest = max(sum(map(line.count, b",;\t|: ")) for line in first.split(b"\n", 100)[:100])
        if widest * max(plain.count(b"\n"), plain.count(b"\r")) > limit:
            raise too_large(name, limit)
    for part in table_parts(file, Hints(names=_PREDICTION, numeric=dict(_QUICK_TYPES))):
        named = replace(part, frame=part.frame.select(**_columns(part)))
        yield named.keep(~is_blank_row(named.frame))


def _columns(part: Part) -> dict[str, pl.Expr]:
    columns = part.frame.columns
    if not part.headed:
        columns = [column.name for column in part.frame if column.count()] or columns
    ids = [names.find_column(columns, usual) for usual in (names.USER, names.ITEM)]
    others = [column for column in columns if column not in ids and names.plain(column) not in names.TIME]
    prediction = names.find_column(others, _PREDICTION) or (others[0] if len(others) == 1 else None)
    found = [column for column in ([*ids, prediction] if part.headed else columns[:3]) if column]
    if len(found) < 3:
        raise DataError(f"{part.source} needs the columns user, item and prediction, as `penchant predict` writes.")
    return dict(zip(_QUICK_TYPES, map(pl.col, found), strict=True))


def _check_rows(table: Part, pairs: pl.DataFrame) -> None:
    given, wanted = len(table.frame), len(pairs)
    shared = min(given, wanted)
    # The Prize's prediction file names no users.
    roles = [role for role in pairs.columns if role in table.frame.columns]
    differs = pl.repeat(False, shared, eager=True)
    for role in roles:
        differs |= _whole_numbers(table.frame[role], table).head(shared).ne_missing(pairs[role].head(shared))
    if differs.any():
        row = differs.arg_true()[0]
        expected = " and ".join(f"{role} {pairs[role][row]}" for role in roles)
        cause = "A row is missing" if given < wanted else "There is an extra row" if given > wanted else None
        raise DataError(
            f"{table.locate(row)}: expected {expected} here. {cause or 'The order or an id is wrong'}; "
            f"keep the qualifying file's {wanted:,} rows, in its order."
        )
    if given > wanted:
        raise DataError(f"{table.locate(wanted)}: this row is extra. The qualifying file has {wanted:,} rows.")
    if given < wanted:
        raise DataError(f"{table.locate(given - 1)}: the file ends after {given:,} of {wanted:,} rows. Add the rest.")


def _whole_numbers(ids: pl.Series, table: Part) -> pl.Series:
    if ids.dtype.is_integer():
        return ids.cast(pl.Int64, strict=False)
    text = as_text(ids, table.locate)
    numbers = text.cast(pl.Int64, strict=False)
    if not numbers.has_nulls():
        return numbers
    # Every id is a whole number, so the point of `1.001` groups thousands.
    cleaned = clean_ids(text.str.replace(r"^(\d{1,3})\.(\d{3})(?:\.(\d{3}))?$", "$1$2$3"), table.locate)
    return cleaned.cast(pl.Int64, strict=False)


def _predictions(table: Part, scale: Sequence[float]) -> Doubles:
    low, high = scale
    cells = table.frame["prediction"]
    numbers = _numbers(cells, table, may_be_grouped=max(-low, high) >= 1000)
    refuse = partial(_refuse_first, table, cells)
    refuse(~numbers.is_finite().fill_null(False), "is not a finite number. Give every row a prediction")
    # A little outside is an unclipped model. So far outside is the wrong column, or the wrong scale.
    refuse(~numbers.is_between(2 * low - high, 2 * high - low), f"is far outside the scale, {low:g} to {high:g}")
    return numbers.to_numpy()


def _numbers(cells: pl.Series, table: Part, *, may_be_grouped: bool) -> pl.Series:
    if cells.dtype.is_numeric():
        return cells.cast(pl.Float64)
    if may_be_grouped:
        return parse_numbers(cells, table.locate, usual_decimal=table.usual_decimal)
    # On a scale below a thousand, even the comma of `3,125` is a decimal mark.
    text = as_text(cells, table.locate).str.replace(",", ".", literal=True)
    numbers = text.cast(pl.Float64, strict=False)
    return tidied(text).str.replace("\u2212", "-").cast(pl.Float64, strict=False) if numbers.has_nulls() else numbers


def _refuse_first(table: Part, cells: pl.Series, wrong: pl.Series, problem: str) -> None:
    if wrong.any():
        row = wrong.arg_true()[0]
        raise DataError(f"{table.locate(row)}: {'a blank' if cells[row] is None else shortened(cells[row])} {problem}.")
