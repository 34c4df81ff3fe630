"""Excel and OpenDocument workbooks."""

import io
import zipfile
from dataclasses import replace

import polars as pl

from penchant.data.readers import limits
from penchant.data.readers.header import SAMPLE_ROWS, Row, find_header, named_row
from penchant.data.readers.parts import Hints, Part
from penchant.errors import DataError, did_you_mean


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
            unpacked = sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(content)).infolist())
            limits.check_unpacking(source, len(content), unpacked)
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
    except (fastexcel.FastExcelError, zipfile.BadZipFile) as error:
        raise DataError(f"{source} is damaged, has a password or is not a workbook. Save it again.") from error
    if not sheets:
        raise DataError(f"{source} is empty.")
    return sheets


def _sample(frame: pl.DataFrame) -> list[Row]:
    return [[(cell or "").strip() for cell in row] for row in frame.head(SAMPLE_ROWS).rows()]
