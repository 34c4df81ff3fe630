"""Which documents answer which queries."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from penchant.data.ids import id_text, id_texts
from penchant.data.readers import names
from penchant.data.readers.id_columns import ids_in
from penchant.data.readers.names import find_column
from penchant.data.readers.numbers import parse_numbers
from penchant.data.readers.parts import Hints
from penchant.data.readers.tables import whole_table
from penchant.errors import DataError

_QUERIES = ("query", "queryid", "qid", "topic")
_DOCUMENTS = ("document", "documentid", "doc", "docid", "docno", "corpusid", *names.ITEM)
_GRADES = ("relevance", "relevant", "rel", "score", "label", "grade")


def read_judgements(source: Any) -> pl.DataFrame:
    """The relevant pairs, as `query` and `document`. A grade of 0 or less means not relevant.

    With no header, rows are TREC's `query 0 document grade`, or `query document` and perhaps a grade.
    """
    if isinstance(source, Mapping):
        listed = [(id_text(query), id_text(each)) for query, documents in source.items() for each in documents]
        return pl.DataFrame(listed, {"query": pl.String, "document": pl.String}, orient="row").unique()
    table = whole_table(source, Hints(names=(*_QUERIES, *_DOCUMENTS, *_GRADES)))
    frame = table.frame
    if not table.headed and table.from_file and len(frame):
        # Several of the classic files mix tabs and spaces.
        cells = frame.select(pl.concat_str(pl.all(), separator=" ", ignore_nulls=True)).to_series()
        if cells.str.contains(r"^[\d.\s+-]+$").all():
            split = cells.str.extract_all(r"\S+")
            frame = pl.DataFrame({str(at): split.list.get(at, null_on_oob=True) for at in range(len(split[0]))})
    columns: list[str | None] = [*frame.columns, None, None]
    if table.headed:
        columns = [find_column(frame.columns, usual) for usual in (_QUERIES, _DOCUMENTS, _GRADES)]
    elif frame.width > 2 and id_texts(frame.to_series(1)).is_in(["0", "Q0"]).all():
        del columns[1]
    query, document, grade = columns[:3]
    if query is None or document is None:
        raise DataError(f"Cannot tell the columns of {table.source} apart. Name them query, document and relevance.")
    table = replace(table, frame=frame)
    pairs = pl.DataFrame({"query": ids_in(table, query), "document": ids_in(table, document)})
    if grade is not None:
        grades = parse_numbers(frame[grade], table.locate, usual_decimal=table.usual_decimal)
        # Some collections list only what is relevant, and pad each row with zeros.
        pairs = pairs if not table.headed and (grades == 0).all() else pairs.filter(grades > 0)
    return pairs.drop_nulls().unique()
