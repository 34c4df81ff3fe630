"""Excel and OpenDocument workbooks."""

import io
import re
import zipfile
import zlib
from dataclasses import replace
from functools import reduce

import polars as pl

from penchant.data.readers import limits
from penchant.data.readers.header import SAMPLE_ROWS, Row, find_header, named_row
from penchant.data.readers.parts import Hints, Part
from penchant.errors import DataError, did_you_mean

_CORNER = re.compile(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,7})"')
_FILLED_CELL = re.compile(rb'<c r="([A-Z]{1,3})(\d{1,7})"[^>/]*>')


def workbook_part(content: bytes, source: str, hints: Hints) -> Part:
    """The sheet that is asked for, or the first with a known header, or else the longest."""
    sheets = _sheets(content, source, hints.sheet)
    tables = [name for name, (frame, _) in sheets.items() if named_row(_sample(frame), hints) is not None]
    chosen = tables[0] if tables else max(sheets, key=lambda name: len(sheets[name][0]))
    frame, rows_above = sheets[chosen]
    header = find_header(_sample(frame), hints, source)
    frame = frame.slice(header.first_row).rename(dict(zip(frame.columns, header.names, strict=False)))
    first = rows_above + header.first_row + 1
    part = Part(frame, source, lambda row: f"{source}, sheet {chosen}, row {first + row:,}", header.present)
    others = f"Read the sheet {chosen} of {source}, and not {', '.join(tables[1:])}. --sheet picks another."
    return replace(part, notices=(*header.notices, *([others] if tables[1:] else [])))


def _sheets(content: bytes, source: str, wanted: str | None) -> dict[str, tuple[pl.DataFrame, int]]:
    """Each visible sheet's cells as text, without empty columns, and the number of empty rows above them."""
    import fastexcel

    try:
        if content.startswith(b"PK"):
            _check_sizes(content, source)
        book = fastexcel.read_excel(content)
        if wanted is not None and wanted not in book.sheet_names:
            raise DataError(f"{source} has no sheet {wanted!r}. {did_you_mean(wanted, book.sheet_names)}")
        sheets = {}
        for name in book.sheet_names if wanted is None else [wanted]:
            sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            filled = [column for column in sheet.to_polars() if column.null_count() < len(column)]
            if filled and (wanted or sheet.visible == "visible"):
                above = min(column.is_not_null().arg_max() or 0 for column in filled)
                sheets[name] = pl.DataFrame(filled).slice(above), above
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error) as error:
        raise DataError(f"{source} is damaged, has a password or is not a workbook. Save it again.") from error
    if not sheets:
        raise DataError(f"{source} is empty.")
    return sheets


def _check_sizes(content: bytes, source: str) -> None:
    """A sheet is loaded as a full rectangle, so one stray cell in a far corner would exhaust any memory."""
    archive = zipfile.ZipFile(io.BytesIO(content))
    limits.check_unpacking(source, len(content), sum(member.file_size for member in archive.infolist()))
    for member in (each for each in archive.infolist() if each.filename.startswith("xl/worksheets/sheet")):
        with archive.open(member) as sheet:
            start, most = sheet.read(4096), max(limits.SHEET_CELLS, member.file_size)
            # The stated corner also covers cells that are only formatted.
            if not (corner := _CORNER.search(start)) or _area(*corner.groups()) <= most:
                continue
            filled = _FILLED_CELL.findall(start + sheet.read()) or [(b"A", b"1")]
        column, row = (max(axis, key=lambda label: (len(label), label)) for axis in zip(*filled, strict=True))
        if _area(column, row) > most:
            raise DataError(
                f"{source} has a stray cell as far out as column {column.decode()} or row {int(row):,}. Delete it."
            )


def _area(column: bytes, row: bytes) -> int:
    return reduce(lambda number, letter: 26 * number + letter - ord("A") + 1, column, 0) * int(row)


def _sample(frame: pl.DataFrame) -> list[Row]:
    return [[(cell or "").strip() for cell in row] for row in frame.head(SAMPLE_ROWS).rows()]
